// The lists. The address holds their filters, their order and the open row, and the page follows it.

import { byId, element, PAGE_DATA, say } from "./basics.js";
import {
  confidenceText,
  explainLesion,
  explainRegion,
  lesionName,
  limitTests,
  measureText,
  sizeText,
} from "./explaining.js";
import { FullImage } from "./full_image.js";
import { IMAGES, Listing, sceneOf } from "./listing.js";
import { Viewer } from "./viewer.js";

const ROWS_ON_A_PAGE = 15;
const ROWS_IN_PRINT = 200;
const OF_COLUMNS = /** @type {"select"} */ ("select:not([name=lost])");
const address = () => new URLSearchParams(location.hash.slice(1));
const byText = new Intl.Collator(document.documentElement.lang, { numeric: true }).compare;

// Typing replaces the last step of the history. All else adds one, for Back to undo.
function go(changes, { replace = false } = {}) {
  const state = address();
  for (const [name, value] of Object.entries(changes))
    value ? state.set(name, value) : state.delete(name);
  history[replace ? "replaceState" : "pushState"](null, "", `#${state}`);
  return follow();
}

function lesionColumns(list) {
  const text = (column, title, cell) => ({
    column,
    title,
    cell: cell ?? ((row) => list.shown(column, row)),
  });
  const measure = list.numbers.iou_limit ? "iou" : list.numbers.dice_limit ? "dice" : "distance";
  return [
    text("case_id", say("Case")),
    text("lesion_id", say("Lesion"), (row) => lesionName(list, row)),
    text("outcome", say("Outcome")),
    ...(list.texts.class.values.some(Boolean) ? [text("class", say("Class"))] : []),
    text("size", say("Size"), (row) => sizeText(list, row)),
    text("confidence", say("Confidence"), (row) => confidenceText(list.get("confidence", row))),
    text(measure, say("Against the limit"), (row) =>
      limitTests(list, row)
        .map(([short]) => short)
        .filter(Boolean)
        .join("; "),
    ),
  ];
}

function regionColumns(list) {
  const { measures } = PAGE_DATA;
  const usual = measures.filter(({ name }) =>
    ["dice", "hd_mm", "hd95_mm", "assd_mm", "reference_ml", "prediction_ml"].includes(name),
  );
  return [
    { column: "case_id", title: say("Case"), cell: (row) => list.shown("case_id", row) },
    { column: "label", title: say("Label"), cell: (row) => list.shown("label", row) },
    ...(measures.length > 8 ? usual : measures).map((measure) => ({
      column: measure.name,
      title: measure.title,
      isWorseHigh: measure.direction !== "higher",
      cell: (row) => measureText(measure, list, row),
    })),
  ];
}

class Browser {
  constructor(list) {
    const root = byId(list.name);
    this.list = list;
    this.root = root;
    this.form = root.querySelector("form");
    this.prefix = list.name === "lesions" ? "" : "masks.";
    this.columns = list.name === "lesions" ? lesionColumns(list) : regionColumns(list);
    for (const select of this.form.querySelectorAll(OF_COLUMNS)) {
      const { values, shown } = list.texts[select.name];
      values.forEach((value, code) => {
        if (value) element(select, "option", (shown ?? values)[code]).value = value;
      });
      select.parentNode.hidden = select.length < 3;
    }
    for (const { column, title, isWorseHigh } of this.columns) {
      const [first, second] = isWorseHigh ? [`-${column}`, column] : [column, `-${column}`];
      element(element(root.querySelector("thead tr"), "th"), "button", title).onclick = () =>
        this.go({ sort: this.read("sort") === first ? second : first, page: "" });
    }
    this.form.oninput = ({ target }) => {
      const isTyping = target.tagName === "INPUT" && Boolean(this.read(target.name));
      this.go({ [target.name]: target.value, page: "" }, { replace: isTyping });
    };
    this.form.onsubmit = (event) => event.preventDefault();
    root.querySelector(".previous").onclick = () => this.go({ page: this.page - 1 || "" });
    root.querySelector(".next").onclick = () => this.go({ page: this.page + 1 });
    root.querySelector(".download").onclick = () => this.download();
  }

  read(name) {
    return address().get(this.prefix + name) ?? "";
  }

  go(changes, options) {
    return go(
      Object.fromEntries(
        Object.entries(changes).map(([name, value]) => [this.prefix + name, value]),
      ),
      options,
    );
  }

  get isByDistance() {
    return PAGE_DATA.measures.some(
      ({ name, isDistance }) => isDistance && this.read("sort") === `-${name}`,
    );
  }

  follow() {
    // A link in the chart of lost points has chosen these rows.
    const { lost } = this.form.elements;
    if (lost && this.read("lost") && lost.value !== this.read("lost")) this.root.scrollIntoView();
    for (const field of this.form.elements)
      if (field.value !== this.read(field.name)) field.value = this.read(field.name);
    const choice = JSON.stringify(
      [...this.form.elements].map((field) => field.value).concat(this.read("sort")),
    );
    const isNew = choice !== this.choice;
    if (isNew) {
      this.choice = choice;
      this.rows = this.sorted(this.filtered());
    }
    const page = Math.max(
      0,
      Math.min(
        parseInt(this.read("page"), 10) || 0,
        Math.ceil(this.rows.length / ROWS_ON_A_PAGE) - 1,
      ),
    );
    if (isNew || page !== this.page) this.showPage(page);
  }

  filtered() {
    const { list, form } = this;
    const chosen = [...form.querySelectorAll(OF_COLUMNS)]
      .filter((select) => select.value)
      .map((select) => [select.name, list.texts[select.name].values.indexOf(select.value)]);
    const typed = form.elements.case.value.trim().toLowerCase();
    const cases = list.texts.case_id.values.map((id) => id.toLowerCase().includes(typed));
    const [from, under] = ["from", "under"].map(
      (name) => form.elements[name]?.valueAsNumber ?? NaN,
    );
    const lost = form.elements.lost?.value && new Set(PAGE_DATA.lost[form.elements.lost.value]);
    const rows = [];
    this.sizeless = 0;
    for (let row = 0; row < list.length; row++) {
      if (
        !cases[list.code("case_id", row)] ||
        (lost && !lost.has(row)) ||
        !chosen.every(([column, code]) => list.code(column, row) === code)
      )
        continue;
      if (!Number.isNaN(from) || !Number.isNaN(under)) {
        const size = list.get("task", row) === "lesion" ? list.get("size", row) : null;
        if (size === null) this.sizeless++;
        else if (size < from || size >= under) continue;
      }
      rows.push(row);
    }
    return rows;
  }

  sorted(rows) {
    const { list } = this;
    const [, sign, column] = this.read("sort").match(/^(-?)(.*)$/);
    this.root.querySelectorAll("th").forEach((head, at) => {
      head.ariaSort = this.columns[at].column !== column ? null : sign ? "descending" : "ascending";
    });
    if (!this.columns.some((each) => each.column === column)) {
      // Among rows of one outcome, those with an image come first.
      const hasImage = list.texts.case_id.values.map((id) => IMAGES.has(id));
      const urgency = (row) =>
        list.texts.outcome ? ["fn", "fp", "tp"].indexOf(list.get("outcome", row)) & 3 : 0;
      return IMAGES.size && list.texts.outcome
        ? rows.sort(
            (a, b) =>
              urgency(a) - urgency(b) ||
              hasImage[list.code("case_id", b)] - hasImage[list.code("case_id", a)],
          )
        : rows;
    }
    let sortKey = (row) => list.get(column, row);
    if (column in list.texts) {
      const words = list.texts[column].shown ?? list.texts[column].values;
      const ranks = [];
      [...words.keys()]
        .sort((a, b) => byText(words[a], words[b]))
        .forEach((code, rank) => {
          ranks[code] = rank;
        });
      sortKey = (row) => ranks[list.code(column, row)];
    }
    const valued = rows.filter((row) => sortKey(row) !== null);
    const empty = rows.filter((row) => sortKey(row) === null);
    return valued.sort((a, b) => (sign ? -1 : 1) * (sortKey(a) - sortKey(b))).concat(empty);
  }

  showPage(page, count = ROWS_ON_A_PAGE) {
    const { list, root, rows } = this;
    const onPage = rows.slice(page * ROWS_ON_A_PAGE, page * ROWS_ON_A_PAGE + count);
    const body = root.querySelector("tbody");
    this.page = page;
    body.replaceChildren();
    for (const row of onPage) {
      const line = element(body, "tr");
      line.dataset.row = row;
      line.onclick = () => this.go({ open: list.key(row) });
      for (const { column, title, cell } of this.columns) {
        const place = element(line, "td");
        if (column === "case_id") element(place, "button", cell(row), "open");
        else if (column === "outcome")
          element(place, "span", cell(row), `label ${list.get("outcome", row)}`);
        else
          Object.assign(place, { textContent: cell(row) }).dataset.title =
            column in list.texts ? "" : title;
      }
    }
    const first = onPage.length && page * ROWS_ON_A_PAGE + 1;
    root.querySelector(".shown").textContent =
      `${first}–${page * ROWS_ON_A_PAGE + onPage.length} / ${rows.length}`;
    root.querySelector(".sizeless").textContent = this.sizeless
      ? say("Rows with no size in this unit stay in the list: {count}.", { count: this.sizeless })
      : "";
    root.querySelector(".previous").disabled = page === 0;
    root.querySelector(".next").disabled = (page + 1) * ROWS_ON_A_PAGE >= rows.length;
  }

  download() {
    const { list } = this;
    const numbers = Object.keys(list.numbers).filter((name) => name !== "other");
    const columns = [...Object.keys(list.texts).filter((name) => name !== "geometry"), ...numbers];
    const cell = (column, row) => {
      if (!(column in list.texts)) return list.get(column, row) ?? "";
      const text = String(
        ["reason", "costs", "answers", "problem"].includes(column)
          ? [list.shown(column, row)].flat().join(" ")
          : (list.get(column, row) ?? ""),
      );
      // A spreadsheet would run a cell that begins like a formula.
      return `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
    };
    const lines = [columns, ...this.rows.map((row) => columns.map((column) => cell(column, row)))];
    const file = new Blob(["\ufeff", lines.map((line) => `${line.join(",")}\r\n`).join("")], {
      type: "text/csv",
    });
    Object.assign(document.createElement("a"), {
      href: URL.createObjectURL(file),
      download: `${list.name}.csv`,
    }).click();
  }
}

export const browsers = Object.entries(PAGE_DATA.lists).map(
  ([name, data]) => new Browser(new Listing(name, data)),
);
const dialog = byId("case");
export const viewer = new Viewer(byId("viewer"));
let opened = null;

let lastImage = null;

// On the site, a manager's report has the address of its cases' whole images.
async function wholeImageOf(list, row) {
  const base = byId("site")?.dataset.images;
  const [id, task] = [list.get("case_id", row), list.get("task", row)];
  if (!base || PAGE_DATA.unfitImages.includes(id)) return null;
  const address = `${base}?${new URLSearchParams({ case: id, task })}&`;
  if (lastImage?.address === address) return lastImage;
  try {
    lastImage = new FullImage(await (await fetch(`${address}grid=true`)).json(), address);
    return lastImage;
  } catch {
    return null; // the report's own reduced image serves
  }
}

async function openRow(browser, row) {
  const { list } = browser;
  const mine = { browser, row };
  opened = mine;
  const scene = await sceneOf(list, row, browser.isByDistance, await wholeImageOf(list, row));
  if (opened !== mine) return;
  const isLesion = list.name === "lesions";
  byId("case-title").textContent =
    `${list.get("case_id", row)} · ${isLesion ? lesionName(list, row) : list.shown("label", row)} `;
  if (isLesion)
    element(
      byId("case-title"),
      "span",
      list.shown("outcome", row),
      `label ${list.get("outcome", row)}`,
    );
  byId("facts").replaceChildren();
  for (const [heading, sentences] of isLesion
    ? explainLesion(list, row)
    : explainRegion(list, row, browser.isByDistance)) {
    if (!sentences.some(Boolean)) continue;
    const part = element(byId("facts"), "div", "", sentences.join("").length < 24 ? "short" : "");
    element(part, "dt", heading);
    for (const sentence of sentences) element(part, "dd", sentence);
  }
  const place = browser.rows.indexOf(row);
  for (const [id, next] of [
    ["row-before", browser.rows[place - 1]],
    ["row-after", browser.rows[place + 1]],
  ]) {
    byId(id).disabled = place < 0 || next === undefined;
    byId(id).onclick = () =>
      browser.go(
        {
          open: list.key(next),
          page: Math.floor(browser.rows.indexOf(next) / ROWS_ON_A_PAGE) || "",
        },
        { replace: true },
      );
  }
  byId("viewer").hidden = !scene;
  byId("undrawn").hidden = Boolean(scene);
  if (!dialog.open) dialog.showModal();
  if (scene) viewer.show(scene);
}

async function follow() {
  for (const browser of browsers) browser.follow();
  const browser = browsers.find((each) => each.read("open"));
  const row = browser?.list.find(browser.read("open")) ?? null;
  if (row !== null)
    return opened?.browser === browser && opened.row === row ? null : openRow(browser, row);
  const last = opened;
  opened = null;
  dialog.close();
  last?.browser.root.querySelector(`[data-row="${last.row}"] button`)?.focus();
}

const closeRow = (event) => {
  event.preventDefault();
  opened?.browser.go({ open: "" });
};
byId("close").onclick = closeRow;
dialog.oncancel = closeRow;
dialog.onclose = (event) => !dialog.open && closeRow(event);
// A link to a section would put its own name in the address, in place of the filters.
for (const link of /** @type {NodeListOf<HTMLAnchorElement>} */ (
  document.querySelectorAll("nav a[href^='#']")
)) {
  link.onclick = (event) => {
    event.preventDefault();
    Object.assign(byId(link.hash.slice(1)), { tabIndex: -1 }).focus({ preventScroll: true });
    byId(link.hash.slice(1)).scrollIntoView();
  };
}
addEventListener("beforeprint", () => {
  for (const each of browsers) each.showPage(each.page, ROWS_IN_PRINT);
});
addEventListener("afterprint", () => {
  for (const each of browsers) each.showPage(each.page);
});
addEventListener("popstate", follow);
addEventListener("pageshow", follow);
follow();
