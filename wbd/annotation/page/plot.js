// The learning curve: held-out F1 against the answer count.
const LEFT = 44, RIGHT = 540, TOP = 12, BOTTOM = 170;

function createSvgElement(name, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return node;
}

// Return tick values that cover `low` to `high`, with a step of 1, 2 or 5 times a power of ten, at least a
// fifth of the range.
function computeTicks(low, high) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * unit).find((size) => (high - low) / size <= 5);
  const first = Math.floor(low / step), last = Math.ceil(high / step);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

export function drawPlot(svg, curve) {
  if (!curve.length) {
    svg.replaceChildren(createSvgElement("text", { x: 280, y: 100 }, "The plot starts once you have checked a held-out sentence."));
    return;
  }
  const scores = curve.map((point) => 100 * point.f1);
  const low = Math.min(...scores, 95);
  const xTicks = computeTicks(0, Math.max(curve.at(-1).answers, 50)), yTicks = computeTicks(low, Math.max(...scores, low + 5));
  const x = (value) => LEFT + ((RIGHT - LEFT) * value) / xTicks.at(-1);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (value - yTicks[0])) / (yTicks.at(-1) - yTicks[0]);
  const points = curve.map((point, index) => [x(point.answers), y(scores[index])]);
  svg.replaceChildren(
    ...yTicks.map((value) => createSvgElement("line", { x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) })),
    ...yTicks.map((value) => createSvgElement("text", { x: LEFT - 20, y: y(value) + 4 }, value)),
    ...xTicks.map((value) => createSvgElement("text", { x: x(value), y: BOTTOM + 18 }, value)),
    createSvgElement("text", { x: (LEFT + RIGHT) / 2, y: BOTTOM + 36 }, "Held-out F1 (%) against answers given"),
    createSvgElement("polyline", { points: points.join(" ") }),
    ...points.map(([cx, cy]) => createSvgElement("circle", { cx, cy, r: 3.5 })),
  );
}
