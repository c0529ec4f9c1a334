// Draws plain shapes and text on the canvas, in the page's colours.

class Pen {
  theme = { card: "", band: "", rule: "", ink: "", faint: "", failed: "", host: "", unknown: "", busy: "" };

  /** @param {CanvasRenderingContext2D} context */
  constructor(context) {
    this.context = context;
  }

  /** Clears the canvas for a new picture of this size. @param {number} width @param {number} height */
  reset(width, height) {
    const c = this.context, style = getComputedStyle(document.body);
    Object.assign(this.theme, Object.fromEntries(Object.keys(this.theme).map((role) => [role, style.getPropertyValue("--" + role)])));
    c.canvas.width = Math.round(width * devicePixelRatio);
    c.canvas.height = Math.round(height * devicePixelRatio);
    c.scale(devicePixelRatio, devicePixelRatio);
    c.textBaseline = "middle";
    c.font = `12px ${style.fontFamily}`;
  }

  /** Confines drawing to a rectangle. @param {number} x @param {number} y @param {{width: number, height: number}} size */
  clip(x, y, { width, height }) {
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  fill(colour, x, y, width, height) {
    this.context.fillStyle = colour;
    this.context.fillRect(x, y, width, height);
  }

  /** Covers a rectangle with slanting lines. @param {number} x @param {number} y @param {number} width @param {number} height */
  hatch(x, y, width, height) {
    if (width <= 0) return;
    const c = this.context, apart = 9;
    c.save();
    this.clip(x, y, { width, height });
    c.beginPath();
    for (let left = x - height; left < x + width; left += apart) {
      c.moveTo(left, y + height);
      c.lineTo(left + height, y);
    }
    this.stroke(this.theme.rule, 1.5);
    c.restore();
  }

  /** @param {string} colour @param {number} width */
  stroke(colour, width) {
    this.context.strokeStyle = colour;
    this.context.lineWidth = width;
    this.context.stroke();
  }

  /** @param {string} text */
  widthOf(text) {
    return this.context.measureText(text).width;
  }

  /**
   * Writes as much of text as fits in room, and then all of ending.
   * @param {string} text @param {string} colour @param {number} x @param {number} y @param {number} room
   */
  label(text, colour, x, y, room, ending = "") {
    if (room < 18) return;
    const width = this.widthOf(text), left = room - (ending ? this.widthOf(ending) : 0);
    if (width > left) {
      const letters = [...text], kept = Math.floor(letters.length * (left - 14) / width);
      if (kept < 2) return;
      text = letters.slice(0, kept).join("") + "…";
    }
    this.context.fillStyle = colour;
    this.context.fillText(text + ending, x, y, room);
  }
}
