// Draws what lies behind the spans: the axis, the rows, how busy each GPU was, and the times of which little is known.

const clockSteps = [15 * second, 30 * second, ...[1, 2, 5, 15, 30].map((n) => n * minute), ...[1, 2, 6, 12].map((n) => n * hour)];

/** The first round time that is no less than least. @param {number} least */
function roundStep(least) {
  const onClock = least > 10 * second && clockSteps.find((step) => step >= least);
  if (onClock) return onClock;
  const unit = least > hour ? day : 1, power = unit * 10 ** Math.floor(Math.log10(least / unit));
  return power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
}

/** @param {Pen} pen @param {View} view */
function paintAxis(pen, view) {
  const room = Math.max(90, pen.widthOf(formatTime(view.from, 90 * view.timePerPixel)) + 20), step = roundStep(room * view.timePerPixel);
  for (let tick = Math.ceil(Math.max(view.from, view.trace.start) / step); tick * step <= view.to; tick++) {
    const x = Math.round(view.xOf(tick * step)), text = formatTime(tick * step, step);
    pen.fill(pen.theme.rule, x, 7, 1, view.height);
    if (x + 5 + pen.widthOf(text) < view.width) pen.label(text, pen.theme.faint, x + 5, 15, view.width);
  }
}

/** @param {Pen} pen @param {View} view */
function paintRows(pen, view) {
  const devices = view.trace.devices, { band, rule } = pen.theme;
  for (const { y, rows } of devices) {
    pen.fill(band, 0, y, view.width, headingHeight);
    for (const top of [y, ...rows.map((row) => row.y)]) if (view.shows(top, 1)) pen.fill(rule, 0, top, view.width, 1);
  }
  for (const { y, usage } of devices) if (usage && view.shows(y, headingHeight)) paintBusy(pen, view, usage, y + headingHeight);
  paintMissing(pen, view);
}

/** Hatches the times for which spans are missing, and then those for which only kernels are. @param {Pen} pen @param {View} view */
function paintMissing(pen, view) {
  const { devices, spansFrom, kernelsFrom } = view.trace;
  const [spansX, kernelsX] = [spansFrom, kernelsFrom].map((time) => Math.min(Math.max(view.xOf(time), view.gutter), view.width));
  pen.hatch(view.gutter, view.scrollTop, spansX - view.gutter, view.height);
  const ofKernels = [
    ...view.layout.lanes.filter((lane) => lane.height === kernelLane),
    ...devices.filter(needsKernels).map(({ y }) => ({ y, height: headingHeight })),
  ];
  for (const { y, height } of ofKernels) if (view.shows(y, height)) pen.hatch(spansX, y, kernelsX - spansX, height);

  const note = "Records of this time have left, but for slow and failed spans", top = devices.find(({ y }) => y >= view.scrollTop + axisHeight);
  const room = Math.min(view.xOf(0), spansX) - view.gutter - 16;
  if (top && room > pen.widthOf(note)) pen.label(note, pen.theme.faint, view.gutter + 8, top.y + headingHeight / 2, room);
}

/** Whether only kernels show some of a GPU's work, as on a stream that a library keeps to itself. @param {Device} device */
function needsKernels({ usage, rows }) {
  return usage?.kernels || rows.some((row) => row.spans.length === 0);
}

/** Charts the share of the time that spans and kernels cover. @param {Pen} pen @param {View} view @param {Usage} usage @param {number} bottom */
function paintBusy(pen, view, { stretches }, bottom) {
  const step = 3;
  for (let x = view.gutter; x < view.width; x += step) {
    const covered = coveredUntil(stretches, view.timeAt(x + step)) - coveredUntil(stretches, view.timeAt(x));
    const height = (headingHeight - 6) * covered / (step * view.timePerPixel);
    pen.fill(pen.theme.busy, x, bottom - height, step, height);
  }
}
