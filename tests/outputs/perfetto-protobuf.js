// As much of the protobuf wire format as perfetto-engine.js needs.

const varintType = 0;
const bytesType = 2;

/** @param {number} n @returns {number[]} */
function varint(n) {
  return n < 128 ? [n] : [128 + n % 128, ...varint(Math.floor(n / 128))];
}

/** @param {number} field @param {number} value */
export function numberField(field, value) {
  return Buffer.from([...varint(field * 8 + varintType), ...varint(value)]);
}

/** @param {number} field @param {Buffer} value */
export function bytesField(field, value) {
  return Buffer.concat([Buffer.from([...varint(field * 8 + bytesType), ...varint(value.length)]), value]);
}

/**
 * Returns each string or message that a path of field numbers leads to.
 * @param {Buffer} message
 * @param {number[]} path
 * @returns {Buffer[]}
 */
export function fieldsAt(message, ...path) {
  if (path.length === 0) return [message];
  let at = 0;
  /** @returns {number} */
  const readVarint = () => {
    const byte = message.readUInt8(at++);
    return byte < 128 ? byte : byte - 128 + 128 * readVarint();
  };
  const found = [];
  while (at < message.length) {
    const tag = readVarint();
    const type = tag % 8;
    if (type !== varintType && type !== bytesType) throw new Error(`cannot read wire type ${type}`);
    const value = readVarint();
    if (type === varintType) continue;
    if (tag >> 3 === path[0]) found.push(...fieldsAt(message.subarray(at, at + value), ...path.slice(1)));
    at += value;
  }
  return found;
}
