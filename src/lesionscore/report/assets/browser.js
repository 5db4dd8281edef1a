// Case ids are other people's text: everything goes in through textContent.
"use strict";
const { rows, words, sizeUnit, unit } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const filters = byId("filters");
const say = (text) => (Object.hasOwn(words, text) ? words[text] : text);
const word = (name, row) => rows.words[name].values[rows.words[name].codes[row]];
const figure = (name, row) => rows.numbers[name]?.[row] ?? null;
const fixed = (value, digits) => (value === null ? "" : value.toFixed(digits));
let selected = [];
let page = 0;

function element(parent, tag, text, className) {
  const node = parent.appendChild(document.createElement(tag));
  node.textContent = text ?? "";
  if (className) node.className = className;
  return node;
}

function againstLimit(row) {
  const parts = [];
  const [iou, least] = [figure("iou", row), figure("iou_limit", row)];
  const [distance, most] = [figure("distance", row), figure("distance_limit", row)];
  if (iou !== null && least !== null) parts.push(`IoU ${fixed(iou, 3)} ${iou >= least ? "≥" : "<"} ${fixed(least, 2)}`);
  const [dice, leastDice] = [figure("dice", row), figure("dice_limit", row)];
  if (dice !== null && leastDice !== null) parts.push(`Dice ${fixed(dice, 3)} ${dice >= leastDice ? "≥" : "<"} ${fixed(leastDice, 2)}`);
  if (distance !== null && most !== null) parts.push(`${fixed(distance, 2)} ${distance <= most ? "≤" : ">"} ${fixed(most, 2)} ${unit}`);
  return parts.join("; ");
}

function select() {
  const chosen = ["outcome", "side", "class"]
    .filter((name) => filters.elements[name].value !== "")
    .map((name) => [rows.words[name].codes, Number(filters.elements[name].value)]);
  const [from, under] = [filters.elements.from.valueAsNumber, filters.elements.under.valueAsNumber];
  const anySize = Number.isNaN(from) && Number.isNaN(under);
  const text = filters.elements.case.value.trim().toLowerCase();
  const cases = rows.words.case_id.values.map((id) => id.toLowerCase().includes(text));
  selected = [];
  rows.other.forEach((_, row) => {
    const size = figure("size", row);
    const fits = anySize || (size !== null && !(size < from) && !(size >= under));
    if (fits && cases[rows.words.case_id.codes[row]] && chosen.every(([codes, code]) => codes[row] === code)) selected.push(row);
  });
  turnTo(0);
}

function turnTo(number) {
  page = number;
  const body = byId("rows");
  const onPage = selected.slice(page * PAGE, (page + 1) * PAGE);
  body.replaceChildren();
  for (const row of onPage) {
    const line = element(body, "tr");
    const id = word("case_id", row);
    element(line, "td", id.length > 26 ? `…${id.slice(-24)}` : id, "figure").title = id;
    element(line, "td", say(word("side", row)) + (word("task", row) === "lesion" ? "" : ` (${say(word("task", row))})`), "figure");
    element(line, "td", word("lesion_id", row));
    element(element(line, "td"), "span", say(word("outcome", row)), `label ${word("outcome", row)}`);
    const cells = [say(word("class", row)), fixed(figure("size", row), 1), fixed(figure("confidence", row), 3), againstLimit(row), word("clause", row)];
    for (const cell of cells) element(line, "td", cell, "figure");
    line.tabIndex = 0;
    line.onclick = () => open(row);
    line.onkeyup = (event) => event.key === "Enter" && open(row);
  }
  byId("shown").textContent = `${onPage.length ? page * PAGE + 1 : 0}–${page * PAGE + onPage.length} / ${selected.length}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = (page + 1) * PAGE >= selected.length;
}

// An outline is a list of polylines, each a list of [x, y].
function pixelEdges(runs, [width, height]) {
  const pixels = new Set();
  for (let at = 0; at < runs.length; at += 3) for (let x = runs[at + 1]; x < runs[at + 2]; x++) pixels.add(runs[at] * 65536 + x);
  const edges = [];
  for (const pixel of pixels) {
    const [x, y] = [pixel % 65536, Math.floor(pixel / 65536)];
    const sides = [[-1, x, y, x, y + 1], [1, x + 1, y, x + 1, y + 1], [-65536, x, y, x + 1, y], [65536, x, y + 1, x + 1, y + 1]];
    for (const [step, x0, y0, x1, y1] of sides) if (!pixels.has(pixel + step)) edges.push([[x0 * width, y0 * height], [x1 * width, y1 * height]]);
  }
  return edges;
}

function circle([x, y], radius) {
  return [Array.from({ length: 65 }, (_, step) => [x + radius * Math.cos((step * Math.PI) / 32), y + radius * Math.sin((step * Math.PI) / 32)])];
}

function outlinesOf(row) {
  const [shape, side] = [rows.shapes[row], word("side", row)];
  if (!shape) return [];
  if (shape.rings) return [[side, shape.rings]];
  if (shape.box) {
    const [left, top, right, bottom] = shape.box;
    return [[side, [[[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]]]];
  }
  const [x, y] = shape.point;
  if (side === "prediction") return [[side, [[[x - 1, y], [x + 1, y]], [[x, y - 1], [x, y + 1]]]]];
  return [[side, circle(shape.point, figure("size", row) / 2)], [`${side} limit`, circle(shape.point, figure("distance_limit", row) ?? 0)]];
}

function draw(row) {
  const [shape, other, drawing, backdrop] = [rows.shapes[row], rows.other[row], byId("drawing"), rows.images[row]];
  const side = word("side", row);
  const outlines = shape?.own?.length
    ? [[side, pixelEdges(shape.own, shape.spacing)], [side === "reference" ? "prediction" : "reference", pixelEdges(shape.other, shape.spacing)]]
    : [...outlinesOf(row), ...(other === null ? [] : outlinesOf(other))];
  const add = (tag, attributes) => {
    const node = drawing.appendChild(document.createElementNS(drawing.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  };
  drawing.replaceChildren();
  const points = outlines.flatMap(([, lines]) => lines.flat());
  drawing.parentNode.hidden = !points.length;
  if (!points.length) return;
  const [[left, right], [top, bottom]] = [0, 1].map((axis) =>
    points.reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [Infinity, -Infinity]));
  const fitted = Math.max(right - left, bottom - top, 8) * 1.4;
  const [x, y, width] = backdrop?.view ?? [(left + right - fitted) / 2, (top + bottom - fitted) / 2, fitted];
  drawing.setAttribute("viewBox", `${x} ${y} ${width} ${width}`);
  if (backdrop) add("image", { href: `data:image/jpeg;base64,${backdrop.jpeg}`, x, y, width, height: width });
  for (const [kind, lines] of outlines) add("path", { class: kind, d: lines.map((line) => `M${line.join("L")}`).join("") });
  const beside = rows.shapes[other];
  const depth = shape.own?.length ? `${say("slice")} ${shape.z + 1}`
    : shape.point && beside?.point ? `Δz ${Math.abs(shape.point[2] - beside.point[2]).toFixed(1)} ${unit}` : "";
  byId("scale").textContent = ` · ${say("view")} ${width.toFixed(0)} ${unit}${depth && ` · ${depth}`}`;
}

function open(row) {
  byId("lesion-title").textContent = `${word("case_id", row)} · ${say(word("side", row))} ${word("lesion_id", row)}`;
  const cost = word("downstream", row).split("; ").filter(Boolean).map((part) => part.split(": ").map(say).join(": "));
  const other = rows.other[row];
  const facts = {
    outcome: say(word("outcome", row)),
    why: say(word("reason", row)),
    clause: word("clause", row),
    "against the limit": againstLimit(row),
    nearest: other === null ? "" : `${say(word("side", other))} ${word("lesion_id", other)} (${say(word("outcome", other))})`,
    class: say(word("class", row)),
    size: figure("size", row) === null ? "" : `${fixed(figure("size", row), 1)} ${sizeUnit}`,
    confidence: fixed(figure("confidence", row), 3),
    "cost downstream": cost.join("; "),
  };
  byId("facts").replaceChildren();
  for (const [name, value] of Object.entries(facts).filter(([, value]) => value)) {
    element(byId("facts"), "dt", say(name));
    element(byId("facts"), "dd", value);
  }
  draw(row);
  byId("lesion").showModal();
}

for (const name of ["outcome", "side", "class"]) {
  element(filters.elements[name], "option", say("any")).value = "";
  rows.words[name].values.forEach((value, code) => value && (element(filters.elements[name], "option", say(value)).value = code));
}
filters.oninput = select;
filters.onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
byId("close").onclick = () => byId("lesion").close();
select();
