// What every script of a page uses. Ids are other people's text, so they go in through textContent.
"use strict";
const PAGE_DATA = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

function say(text, facts = {}) {
  return (PAGE_DATA.words[text] ?? text).replace(/\{(\w+)\}/g, (blank, name) => facts[name] ?? blank);
}

function element(parent, tag, text = "", className = "") {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = text;
  if (className) node.className = className;
  return node;
}

// About three digits, as on the rest of the page.
function rounded(value) {
  if (value === null || value === undefined) return "";
  return value.toFixed([100, 10, 1.0000001].filter((bound) => Math.abs(value) < bound).length);
}

const add = (a, b) => a.map((value, axis) => value + b[axis]);
const minus = (a, b) => a.map((value, axis) => value - b[axis]);
const times = (a, factor) => a.map((value) => value * factor);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const length = (a) => Math.hypot(...a);
const ofLengthOne = (a) => times(a, 1 / length(a));
const midway = (a, b) => times(add(a, b), 0.5);
const greatest = (items, measure) => items.reduce((best, item) => (measure(item) > measure(best) ? item : best));
const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
