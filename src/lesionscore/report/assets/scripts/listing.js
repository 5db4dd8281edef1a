// The rows of a report's lists, and the scene of each.

import { length, minus, PAGE_DATA } from "./basics.js";
import { lesionScene, masksOf, regionScene, shapeOf } from "./scene.js";
import { ImageBlock } from "./volumes.js";

// One list's rows, in the form of report/cases/listing.py.
export class Listing {
  constructor(name, { length, texts, numbers, tasks, sketches, rings }) {
    this.name = name;
    this.length = length;
    this.texts = texts;
    this.numbers = numbers;
    this.tasks = tasks;
    this.sketches = sketches;
    this.rings = rings;
  }

  code(column, row) {
    return this.texts[column].codes?.[row] ?? 0;
  }

  // A row's value as it is stored, or null.
  get(column, row) {
    if (column in this.texts) return this.texts[column].values[this.code(column, row)] || null;
    return this.numbers[column]?.[row] ?? null;
  }

  // A row's value in the page's language.
  shown(column, row) {
    const { shown, values } = this.texts[column];
    return (shown ?? values)[this.code(column, row)];
  }

  task(row) {
    return this.tasks[this.get("task", row)];
  }

  // What names a row in the address. It stays the same when the report is written again.
  key(row) {
    const columns =
      this.name === "lesions" ? ["case_id", "task", "side", "lesion_id"] : ["case_id", "label"];
    return columns.map((column) => this.get(column, row)).join("|");
  }

  find(key) {
    const cases = this.texts.case_id.values.map((id) => key.startsWith(`${id}|`));
    for (let row = 0; row < this.length; row++)
      if (cases[this.code("case_id", row)] && this.key(row) === key) return row;
    return null;
  }

  ofSameCase(row) {
    const caseCode = this.code("case_id", row);
    const task = this.code("task", row);
    const rows = [];
    for (let other = 0; other < this.length; other++)
      if (
        this.code("case_id", other) === caseCode &&
        this.code("task", other) === task &&
        this.get("image", other) === this.get("image", row)
      )
        rows.push(other);
    return rows;
  }
}

export const IMAGES = new Map(PAGE_DATA.images);
const MOST_CONTEXT = 40;
const blocksOf = (list, row) => IMAGES.get(list.get("case_id", row))?.[list.get("task", row)] ?? [];
// For these reasons, a row's nearest is within the limit.
export const isClose = (list, row) => PAGE_DATA.withinTheLimit.includes(list.get("reason", row));

// The scene of a row, or null if the result holds no shape for it.
export async function sceneOf(list, row, byDistance = false, image = null) {
  const blocks = await Promise.all(blocksOf(list, row).map(ImageBlock.decode));
  const task = list.task(row);
  if (list.name === "regions")
    return list.sketches[row]
      ? regionScene(await masksOf(list.sketches[row]), byDistance, task, blocks, image)
      : null;
  const shapeAt = (at) =>
    at === null
      ? null
      : shapeOf((column) => list.get(column, at), list.sketches[at], list.rings[at]);
  const own = await shapeAt(row);
  const nearest = list.get("other", row);
  if (!own?.centre) return null;
  const away = (at) =>
    length(
      minus(
        ["x", "y", "z"].map((axis) => list.get(axis, at) ?? 0),
        own.centre,
      ),
    );
  const around = list
    .ofSameCase(row)
    .filter(
      (at) =>
        at !== row &&
        at !== nearest &&
        [null, "tp", "fp", "fn", "ignored"].includes(list.get("outcome", at)),
    )
    .sort((a, b) => away(a) - away(b))
    .slice(0, MOST_CONTEXT);
  const context = (await Promise.all(around.map(shapeAt))).filter(Boolean);
  const overlaps = list.get("iou", row) > 0;
  return lesionScene({
    own,
    other: await shapeAt(nearest),
    context,
    limit: list.get("distance_limit", row),
    isClose: isClose(list, row) || overlaps,
    task,
    blocks,
    image,
  });
}
