// All that lies above a view's canvas: outlines, boxes, points, the hit limit and the cursor.

import { add, dot, length, minus, times } from "./basics.js";
import { widthOf } from "./scene.js";

// The polygon in which a plane cuts a box, in the plane's own coordinates.
/** @type {(box: Vector[], cut: Cut) => Vector[]} */
function boxSection([low, high], cut) {
  const reach = 2 * (length(minus(high, low)) + length(minus(low, cut.centre)));
  let ring = [
    [-reach, -reach],
    [reach, -reach],
    [reach, reach],
    [-reach, reach],
  ];
  for (const axis of [0, 1, 2]) {
    for (const [bound, sign] of [
      [low[axis], 1],
      [high[axis], -1],
    ]) {
      /** @type {(point: Vector) => number} */
      const depth = ([u, v]) =>
        sign * (cut.centre[axis] + u * cut.across[axis] + v * cut.down[axis] - bound) + 1e-9;
      ring = ring.flatMap((point, at) => {
        const next = ring[(at + 1) % ring.length];
        const here = depth(point);
        const there = depth(next);
        const crossing =
          here * there < 0 ? [add(point, times(minus(next, point), here / (here - there)))] : [];
        return here >= 0 ? [point, ...crossing] : crossing;
      });
    }
  }
  return ring;
}

/** @type {(svg: SVGElement, scene: Scene, cut: Cut, settings: Settings) => void} */
export function paintLines(svg, scene, cut, { showsShapes, cursor, ruler }) {
  const draw = (tag, className, attributes) => {
    const node = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries({ class: className, ...attributes }))
      node.setAttribute(name, value);
    return node;
  };
  const inPlane = (point) =>
    [cut.across, cut.down].map((along) => dot(minus(point, cut.centre), along));
  const isLoose = scene.isFlat && !scene.hasFrames; // a picture has no depth to be off by
  const height = (point) => (isLoose ? 0 : Math.abs(dot(minus(point, cut.centre), cut.normal)));
  const letters = (13 * cut.width) / (Math.min(svg.clientWidth, svg.clientHeight) || 384);
  /** @type {(className: string, text: string, place: Vector) => void} */
  const write = (className, text, [x, y]) => {
    draw("text", className, { x, y, "font-size": letters }).textContent = text;
  };
  const path = (className, rings) =>
    rings[0]?.length &&
    draw("path", className, { d: rings.map((ring) => `M${ring.join("L")}Z`).join("") });
  /** @type {(className: string, ball: Partial<Shape>) => void} */
  const ball = (className, { centre, radius, title }) => {
    const [cx, cy] = inPlane(centre);
    // A reviewer's lesion has its whole size on its nearest slice, and a clip has no depth.
    const isNearest = height(centre) <= cut.step / 2 + 1e-6;
    if (title && isNearest) draw("circle", className, { cx, cy, r: radius });
    else if (height(centre) < radius && !(title && scene.hasFrames))
      draw("circle", className, { cx, cy, r: Math.sqrt(radius ** 2 - height(centre) ** 2) });
  };
  const mark = (className, point) => {
    const [x, y] = inPlane(point);
    const arm = cut.width / 45;
    // In a review, the cross must not hide what it points at.
    const gap = scene.opensWhole ? arm * 0.6 : 0;
    draw("path", `mark ${className}`, {
      d: `M${x - gap},${y}h${-arm}M${x + gap},${y}h${arm}M${x},${y - gap}v${-arm}M${x},${y + gap}v${arm}`,
      "data-x": x,
      "data-y": y,
    });
  };
  // A point beside the plane is drawn only if that keeps it on its own side of the limit.
  const isShown = (point) => {
    if (height(point) > (cut.step ?? 0) / 2 + 1e-6) return false;
    if (!scene.limit || height(point) < 1e-6) return true;
    const onPlane = minus(point, times(cut.normal, dot(minus(point, cut.centre), cut.normal)));
    const isWithin = (each) => length(minus(each, scene.limit.centre)) <= scene.limit.radius;
    return isWithin(point) === isWithin(onPlane);
  };

  svg.replaceChildren();
  svg.setAttribute("viewBox", [-cut.width / 2, -cut.width / 2, cut.width, cut.width].join(" "));
  if (!scene.isFlat && !cut.through) {
    const [x, y] = inPlane(cursor);
    const gap = cut.width / 4;
    const far = 4 * cut.width;
    draw("path", "cursor", {
      d: `M${x - gap},${y}h${-far}M${x + gap},${y}h${far}M${x},${y - gap}v${-far}M${x},${y + gap}v${far}`,
    });
  }
  if (ruler?.plane === cut.name && height(ruler.start) < 1e-3) {
    const [from, to] = [inPlane(ruler.start), inPlane(ruler.end)];
    draw("path", "ruler", { d: `M${from}L${to}` });
    write(
      "ruler",
      `${ruler.length.toFixed(1)} ${scene.unit}`,
      add(to, [letters / 2, -letters / 2]),
    );
  }
  if (!showsShapes) return;
  if (scene.limit) ball("limit", scene.limit);
  for (const shape of [...scene.shapes].sort(
    (a, b) => Number(a.side === "prediction") - Number(b.side === "prediction"),
  )) {
    const className = `${shape.side} ${shape.role}${shape.isGone ? " gone" : ""}`;
    if (shape.rings)
      path(
        className,
        shape.rings.map((ring) => ring.map(([x, y]) => inPlane([x, y, 0]))),
      );
    else if (shape.box && !scene.isFlat) path(className, [boxSection(shape.box, cut)]);
    else if (shape.box && height(shape.centre) < 0.5) {
      const [[left, top], [right, bottom]] = shape.box.map(inPlane);
      path(className, [
        [
          [left, top],
          [right, top],
          [right, bottom],
          [left, bottom],
        ],
      ]);
    } else if (shape.radius) ball(className, shape);
    const hasMark =
      shape.radius === 0 ||
      (shape.role !== "context" &&
        (scene.limit || (scene.showsCentre && shape.side === "prediction")));
    if (hasMark && shape.centre && isShown(shape.centre)) mark(className, shape.centre);
    if (shape.title && isShown(shape.centre) && cut.rows > 300) {
      const reach = Math.max(widthOf(shape) / 2, cut.width / 40);
      write(className, shape.title, add(inPlane(shape.centre), [reach + letters / 2, -reach]));
    }
  }
}
