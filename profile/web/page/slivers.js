// Decides what to draw for spans that are too thin for a bar: each pixel gets the colour that fills the most of it.

/**
 * @typedef {{left: number, right: number, colour: number}} Run pixels from the start of the range, and an index into the palette
 * @typedef {{starts: Float64Array, ends: Float64Array, colours: Uint8Array, running: Uint8Array}} Packed
 */

// What has this many free pixels beside it is drawn at least leastWidth wide, so that it is not taken for a line of the grid.
const leastWidth = 5, roomToWiden = 2 * leastWidth;

/** @type {WeakMap<Span[], Packed>} A frame reads every span in range, which takes several times as long from the objects. */
const packedLists = new WeakMap();

/** @param {Span[]} spans which must not change afterwards */
function packedOf(spans) {
  let packed = packedLists.get(spans);
  if (!packed) {
    const { length } = spans, palette = paletteOf(spans[0]);
    packed = { starts: new Float64Array(length), ends: new Float64Array(length), colours: new Uint8Array(length), running: new Uint8Array(length) };
    for (let i = 0; i < length; i++) {
      const { start, end, name, status } = spans[i];
      packed.starts[i] = start;
      packed.ends[i] = end;
      packed.colours[i] = palette.indexOf(name);
      packed.running[i] = Number(status === "running");
    }
    packedLists.set(spans, packed);
  }
  return packed;
}

/** Returns the spans in range that get a bar, and runs of pixels for the rest. @param {View} view @param {Span[]} spans of one lane, at least one */
function splitByWidth(view, spans) {
  const { starts, ends, colours, running } = packedOf(spans), { from, timePerPixel: scale } = view, last = view.timeAt(view.width);
  const room = roomToWiden * scale;
  /** @type {Span[]} */
  const bars = [];
  /** @type {Run[]} */
  const runs = [];
  // How much of the pixel at x each colour fills, and which of them leads.
  const filled = new Float64Array(paletteOf(spans[0]).colours.length);
  let x = -Infinity, leader = -1;
  const finishPixel = () => {
    if (leader < 0) return;
    const run = runs.at(-1);
    if (run?.right === x && run.colour === leader) run.right++;
    else runs.push({ left: x, right: x + 1, colour: leader });
    filled.fill(0);
    leader = -1;
  };

  for (let i = firstReaching(spans, from); i < starts.length && starts[i] <= last; i++) {
    const width = (ends[i] - starts[i]) / scale, colour = colours[i];
    const crowded = starts[i] - ends[i - 1] <= room || starts[i + 1] - ends[i] <= room;
    if (width > leastWidth || running[i] || !crowded) {
      bars.push(spans[i]);
      continue;
    }
    const left = Math.max(Math.round((starts[i] - from) / scale), x), right = Math.max(Math.round((ends[i] - from) / scale), left + 1);
    for (let pixel = left; pixel < right; pixel++) {
      if (pixel !== x) finishPixel();
      x = pixel;
      filled[colour] += width / (right - left);
      if (leader < 0 || filled[colour] > filled[leader]) leader = colour;
    }
  }
  finishPixel();
  widenLoneRuns(runs);
  return { bars, runs };
}

/** Brings each thin crowd of runs that has room after it up to leastWidth, by adding to the colour that it has most of. @param {Run[]} runs */
function widenLoneRuns(runs) {
  for (let first = 0, i = 0, { length } = runs; i < length; i++) {
    if (i + 1 < length && runs[i + 1].left - runs[i].right <= roomToWiden) continue;
    const right = runs[first].left + leastWidth;
    if (runs[i].right < right) {
      const widest = runs.slice(first, i + 1).reduce((most, run) => (run.right - run.left > most.right - most.left ? run : most));
      runs.push({ left: runs[i].right, right, colour: widest.colour });
    }
    first = i + 1;
  }
}
