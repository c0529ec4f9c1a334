// Runs Perfetto's trace processor, which is built for a web worker, in this process.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { bytesField, fieldsAt, numberField } from "./perfetto-protobuf.js";

// The numbers of Perfetto's trace_processor.proto.
const method = { append: 1, finalize: 2, query: 3, reset: 11 };
const stream = { message: 1 };
const rpc = { method: 2, fatalError: 5, traceData: 101, queryArgs: 103, appendResult: 201, queryResult: 203 };
const queryArgs = { sql: 1 };
const result = { error: 2, batch: 3 };
const batch = { strings: 5 };

/** @typedef {{onmessage?: (message: {data: Uint8Array}) => void, postMessage: (data: Uint8Array) => void}} Port */

/**
 * Starts the worker, and returns a function that sends it bytes and returns its reply.
 * @param {string} folder
 * @returns {(request: Buffer) => Buffer}
 */
function startWorker(folder) {
  /** @type {{location: {href: string}, onmessage?: (message: {data: Port}) => void}} */
  const self = { location: { href: "" } };
  class XMLHttpRequest {
    response = readFileSync(join(folder, "trace_processor.wasm"));
    open() {}
    send() {}
  }
  runInNewContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"), {
    self, XMLHttpRequest, importScripts() {}, console: new console.Console(process.stderr),
    Uint8Array, TextDecoder, crypto, performance, setTimeout,
  });
  /** @type {Uint8Array[]} */
  const replies = [];
  /** @type {Port} */
  const port = { postMessage: (data) => replies.push(data) };
  self.onmessage?.({ data: port });
  return (data) => {
    if (!port.onmessage) throw new Error(`the worker in ${folder} does not listen`);
    port.onmessage({ data });
    return Buffer.concat(replies.splice(0));
  };
}

export class Engine {
  #send;

  /** @param {string} folder holds engine_bundle.js and trace_processor.wasm */
  static async start(folder) {
    const send = startWorker(folder);
    await new Promise((resolve) => setTimeout(resolve)); // it finishes starting in a promise of its own
    return new Engine(send);
  }

  /** @param {(request: Buffer) => Buffer} send */
  constructor(send) {
    this.#send = send;
  }

  /**
   * Replaces the trace that is loaded.
   * @param {string} trace
   */
  load(trace) {
    this.#call(method.reset);
    this.#call(method.append, bytesField(rpc.traceData, Buffer.from(trace)));
    this.#call(method.finalize);
  }

  /**
   * Returns the text cells of a query's result, row by row.
   * @param {string} sql
   */
  query(sql) {
    const replies = this.#call(method.query, bytesField(rpc.queryArgs, bytesField(queryArgs.sql, Buffer.from(sql))));
    return fieldsAt(replies, stream.message, rpc.queryResult, result.batch, batch.strings)
      .flatMap((cells) => cells.toString().split("\0").slice(0, -1));
  }

  /** @param {number} number @param {Buffer[]} args */
  #call(number, ...args) {
    const replies = this.#send(bytesField(stream.message, Buffer.concat([numberField(rpc.method, number), ...args])));
    const errors = [[rpc.fatalError], [rpc.appendResult, result.error], [rpc.queryResult, result.error]]
      .flatMap((path) => fieldsAt(replies, stream.message, ...path)).join("");
    if (errors) throw new Error(errors);
    return replies;
  }
}
