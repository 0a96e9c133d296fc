// Points are `{x, y}`, and boxes have a `width` and a `height` too.

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const middleOf = ({ x, y, width, height }) => ({ x: x + width / 2, y: y + height / 2 });
const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const least = (items, measure) =>
  items.map((item) => [measure(item), item]).reduce((a, b) => (b[0] < a[0] ? b : a), [Infinity])[1];
const encloses = (outer, { x, y, width = 0, height = 0 }) =>
  x >= outer.x && y >= outer.y && x + width <= outer.x + outer.width && y + height <= outer.y + outer.height;
const overlaps = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
