// A row in sentences.

import { PAGE_DATA, rounded, say } from "./basics.js";

// A value and its limit, with as many digits as it takes to tell them apart.
function besideLimit(value, limit, digits) {
  while (digits < 6 && value !== limit && value.toFixed(digits) === limit.toFixed(digits)) digits++;
  return { value: value.toFixed(digits), limit: String(Number(limit.toFixed(digits))) };
}

const isMisnamed = (list, row) => ["misnamed", "wrong_name"].includes(list.get("reason", row));

// Each test that a hit could pass, in short and as a sentence.
export function limitTests(list, row) {
  const tests = [];
  const { unit } = list.task(row);
  for (const [column, name] of [
    ["iou", "IoU"],
    ["dice", "Dice"],
  ]) {
    const [value, limit] = [list.get(column, row), list.get(`${column}_limit`, row)];
    if (value === null || limit === null) continue;
    const facts = { name, ...besideLimit(value, limit, 3) };
    tests.push(
      list.get(`${column}_passes`, row)
        ? [
            `${name} ${facts.value} ≥ ${facts.limit}`,
            say("{name} is {value}, which reaches the limit of {limit}.", facts),
          ]
        : [
            `${name} ${facts.value} < ${facts.limit}`,
            say("{name} is {value}, which is under the limit of {limit}.", facts),
          ],
    );
  }
  const inside = list.get("inside", row);
  if (inside !== null) {
    tests.push(
      inside
        ? [
            say("centre inside"),
            say("The prediction's centre, marked with a cross, lies in the reference."),
          ]
        : [
            say("centre outside"),
            say("The prediction's centre, marked with a cross, lies outside the reference."),
          ],
    );
  }
  const [distance, limit] = [list.get("distance", row), list.get("distance_limit", row)];
  if (distance !== null && limit !== null) {
    const facts = { unit, ...besideLimit(distance, limit, 2) };
    if (list.get("distance_passes", row)) {
      tests.push([
        `${facts.value} ≤ ${facts.limit} ${unit}`,
        say("The centres are {value} {unit} apart, within the limit of {limit} {unit}.", facts),
      ]);
    } else if (distance === limit) {
      tests.push([
        `${facts.value} = ${facts.limit} ${unit}`,
        say(
          "The centres are {value} {unit} apart, which is the limit itself. A hit must lie inside it.",
          facts,
        ),
      ]);
    } else {
      tests.push([
        `${facts.value} > ${facts.limit} ${unit}`,
        say("The centres are {value} {unit} apart, beyond the limit of {limit} {unit}.", facts),
      ]);
    }
  } else if (distance !== null && inside === null) {
    tests.push([
      "",
      say("The centres are {value} {unit} apart.", { value: rounded(distance), unit }),
    ]);
  }
  if (isMisnamed(list, row)) tests.push([say("another class"), ""]);
  return tests;
}

// Near 0 and 1, three digits would make different confidences look the same.
export const confidenceText = (value) =>
  value !== null && value !== Math.round(value) && Math.abs(value - Math.round(value)) < 0.0005
    ? value.toFixed(6)
    : rounded(value);

// Where one side is empty there is no distance to measure, and the row has a penalty in its place.
export function measureText({ name, isCount, isDistance }, list, row) {
  const value = list.get(name, row);
  if (isCount) return String(value ?? "");
  return isDistance && value !== null && list.get("empty", row)
    ? say("{value} (penalty)", { value: rounded(value) })
    : rounded(value);
}

export const sizeText = (list, row) =>
  list.get("size", row) === null
    ? ""
    : `${rounded(list.get("size", row))} ${list.task(row).sizeUnit}`;

export function lesionName(list, row) {
  const name = `${list.shown("side", row)} ${list.get("lesion_id", row)}`;
  return list.get("task", row) === "lesion" ? name : `${name} (${list.shown("task", row)})`;
}

function placeText(list, row) {
  const get = (column) => list.get(column, row);
  const task = list.task(row);
  const span = (axis) =>
    `${axis} ${get(`${axis}_min`).toFixed(1)} … ${get(`${axis}_max`).toFixed(1)}`;
  const axes =
    task.frames || task.dimensions === 2 || (task.unit === "px" && !get("z"))
      ? ["x", "y"]
      : ["x", "y", "z"];
  const parts =
    get("x_min") !== null && get("geometry") === "box"
      ? ["x", "y", "z"].filter((axis) => get(`${axis}_min`) !== null).map(span)
      : axes.filter((axis) => get(axis) !== null).map((axis) => `${axis} ${get(axis).toFixed(1)}`);
  const frame = get("frame") === null ? "" : `, ${say("frame {number}", { number: get("frame") })}`;
  return parts.length ? `${parts.join(", ")} ${task.unit}${frame}` : "";
}

// Pairs of a heading and its sentences.
export function explainLesion(list, row) {
  const get = (column) => list.get(column, row);
  const other = get("other");
  const happened = [list.shown("reason", row)];
  if (get("problem")) happened.push(...list.shown("problem", row).split("\n"));
  if (other !== null && isMisnamed(list, row)) {
    const [reference, mark] = get("side") === "reference" ? [row, other] : [other, row];
    happened.push(
      say("The reference calls it “{reference}”, and the prediction “{prediction}”.", {
        reference: list.shown("class", reference),
        prediction: list.shown("class", mark),
      }),
    );
  }
  if (get("reason").endsWith("below_threshold")) {
    happened.push(
      say(
        "Its confidence is {value}, and the threshold is {limit}.",
        besideLimit(get("confidence"), PAGE_DATA.threshold, 3),
      ),
    );
  }
  const limit = limitTests(list, row).map(([, sentence]) => sentence);
  if (other !== null) {
    const facts = { name: lesionName(list, other), outcome: list.shown("outcome", other) };
    if (get("outcome") === "tp") limit.unshift(say("It is matched to {name}.", facts));
    else if (isMisnamed(list, row))
      limit.unshift(say("In the same place lies {name} ({outcome}).", facts));
    else
      limit.unshift(say("Of those that it could match, the closest is {name} ({outcome}).", facts));
  }
  const costs = {
    fn: [say("It lowers the sensitivity.")],
    fp: [say("It adds a false positive, and lowers the positive predictive value.")],
  };
  return [
    [say("What happened"), happened],
    [say("Against the limit"), limit],
    [say("What it cost"), [...(costs[get("outcome")] ?? []), ...(list.shown("costs", row) || [])]],
    [say("Wrong answers"), list.shown("answers", row) || []],
    [say("Clause {name}", { name: get("clause") }), [list.shown("clause", row)]],
    [say("Where"), [placeText(list, row)]],
    [say("Size"), [sizeText(list, row)]],
    [say("Class"), [list.shown("class", row)]],
    [say("Confidence"), [confidenceText(get("confidence"))]],
  ];
}

function regionState(list, row) {
  if (list.get("delivery", row) === "missing")
    return say("Nothing was delivered for the case, so it is scored as empty.");
  if (list.get("delivery", row) === "invalid")
    return say("What was delivered is invalid, so it is scored as empty.");
  if (list.get("empty", row) === "prediction")
    return say("The prediction lacks this label altogether.");
  if (list.get("empty", row) === "reference")
    return say("The reference lacks this label, so all of the prediction is extra.");
  return list.get("dice", row) === 1 ? say("The two masks are the same.") : "";
}

export function explainRegion(list, row, byDistance) {
  const sketch = list.sketches[row];
  let opening = byDistance
    ? say("The viewer opens at a wrong voxel that lies far from the other mask.")
    : say("The viewer opens where the most is wrong.");
  if (!sketch) opening = "";
  else if (JSON.parse(sketch).kept)
    opening = say(
      "Only the part round the largest error was kept. The farthest error may lie outside it.",
    );
  const problems = list.get("problem", row) ? list.shown("problem", row).split("\n") : [];
  return [
    [
      say("What happened"),
      [regionState(list, row) || `${say("The masks differ.")} ${opening}`, ...problems],
    ],
    [
      say("Distances"),
      [
        list.get("empty", row) && PAGE_DATA.measures.some((measure) => measure.isDistance)
          ? say(
              "No distance can be measured to an empty mask. The rules give a fixed penalty in its place.",
            )
          : "",
      ],
    ],
    ...PAGE_DATA.measures.map((measure) => [measure.title, [measureText(measure, list, row)]]),
  ];
}
