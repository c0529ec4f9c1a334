// Gives each name a colour.

class Palette {
  /** @type {Map<string, number>} an entry for each name in the tables or the trace */
  #given = new Map();

  /** @param {string} ink for text on any of the colours @param {string[]} colours */
  constructor(ink, colours) {
    this.ink = ink;
    this.colours = colours;
  }

  /** Names get colours in the order in which they are first asked for. @param {string} name */
  indexOf(name) {
    if (!this.#given.has(name)) this.#given.set(name, this.#given.size % this.colours.length);
    return this.#given.get(name) ?? 0;
  }

  /** @param {string} name */
  colourOf(name) {
    return this.colours[this.indexOf(name)];
  }
}

// Red is kept for failures, and orange for host delay, unless its cause is not known. Spans are light, and kernels dark.
const spanPalette = new Palette("#141a26", ["#7fb0f7", "#5fd0b5", "#b7a0f5", "#a3d46d", "#f3a0cb", "#6fd0ee", "#d9cf6a", "#aab6cc", "#d8a7e8", "#8fd9a0"]);
const kernelPalette = new Palette("#fff", ["#3b6fc4", "#1f8068", "#7c5cc9", "#8a731c", "#b04a86", "#1d7c9c", "#587f25", "#9a55b0", "#8f6a55", "#56669c"]);

/** @param {Span} span */
function paletteOf({ kind }) {
  return kind ? kernelPalette : spanPalette;
}
