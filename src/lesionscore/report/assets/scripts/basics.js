// What every script of a page uses. Ids are other people's text, so they go in through textContent.

export const PAGE_DATA = JSON.parse(document.getElementById("data").textContent);
/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

export function say(text, facts = {}) {
  return (PAGE_DATA.words[text] ?? text).replace(
    /\{(\w+)\}/g,
    (blank, name) => facts[name] ?? blank,
  );
}

export function element(parent, tag, text = "", className = "") {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = text;
  if (className) node.className = className;
  return node;
}

// About three digits, as on the rest of the page.
export function rounded(value) {
  if (value === null || value === undefined) return "";
  return value.toFixed([100, 10, 1.0000001].filter((bound) => Math.abs(value) < bound).length);
}

/** @type {(a: Vector, b: Vector) => Vector} */
export const add = (a, b) => a.map((value, axis) => value + b[axis]);
/** @type {(a: Vector, b: Vector) => Vector} */
export const minus = (a, b) => a.map((value, axis) => value - b[axis]);
/** @type {(a: Vector, factor: number) => Vector} */
export const times = (a, factor) => a.map((value) => value * factor);
/** @type {(a: Vector, b: Vector) => number} */
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const cross = (a, b) => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];
/** @type {(a: Vector) => number} */
export const length = (a) => Math.hypot(...a);
export const ofLengthOne = (a) => times(a, 1 / length(a));
export const midway = (a, b) => times(add(a, b), 0.5);
export const greatest = (items, measure) =>
  items.reduce((best, item) => (measure(item) > measure(best) ? item : best));
export const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
