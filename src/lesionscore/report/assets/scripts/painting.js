// One plane of a scene: the image and the masks on a canvas, and all else as lines above it.
const PIXELS = 384;
const COLOURS = { reference: [70, 190, 255], prediction: [255, 170, 50], both: [235, 235, 235] };

// `cut` has the plane's `across`, `down` and `normal`, its `centre` in the world, and its `width`.
function eachPixel(cut, grid, visit) {
  const pixel = cut.width / PIXELS;
  const corner = add(cut.centre, times(add(cut.across, cut.down), (pixel - cut.width) / 2));
  const [start, right, below] = [grid.toIndex(corner), ...[cut.across, cut.down].map((along) => grid.indexStep(times(along, pixel)))];
  for (let row = 0, at = 0; row < PIXELS; row++) {
    const x = start[0] + row * below[0], y = start[1] + row * below[1], z = start[2] + row * below[2];
    for (let column = 0; column < PIXELS; column++) visit(at++, x + column * right[0], y + column * right[1], z + column * right[2]);
  }
}

function imageValues(cut, blocks) {
  const values = new Float32Array(PIXELS * PIXELS).fill(NaN);
  // The first block is the coarse one, which fills what the others leave.
  for (const block of [...blocks].reverse()) {
    eachPixel(cut, block.grid, (at, x, y, z) => { if (values[at] !== values[at]) values[at] = block.at(x, y, z); });
  }
  return values;
}

function maskPixels(cut, mask) {
  const inside = new Uint8Array(PIXELS * PIXELS);
  const heights = mask.corners().map((corner) => dot(minus(corner, cut.centre), cut.normal));
  if (Math.min(...heights) > 0 || Math.max(...heights) < 0) return inside;
  eachPixel(cut, mask.grid, (at, x, y, z) => (inside[at] = mask.has(Math.round(x), Math.round(y), Math.round(z))));
  return inside;
}

function isEdge(inside, at, thickness) {
  const column = at % PIXELS;
  const lacks = (other) => inside[other] === 0;
  return inside[at] && ((column >= thickness && lacks(at - thickness)) || (column < PIXELS - thickness && lacks(at + thickness))
    || lacks(at - thickness * PIXELS) || lacks(at + thickness * PIXELS));
}

function keptPixels(scene, cut) {
  const isKept = new Uint8Array(PIXELS * PIXELS).fill(1);
  if (!scene.kept) return isKept;
  const [low, high] = scene.kept;
  eachPixel(cut, scene.grid, (at, ...index) => (isKept[at] = index.every((value, axis) => value >= low[axis] - 0.5 && value <= high[axis] + 0.5)));
  return isKept;
}

function paintCanvas(canvas, scene, cut, { level, window, showsShapes }) {
  const picture = new ImageData(PIXELS, PIXELS);
  const { data } = picture;
  const blend = (at, colour, strength) => colour.forEach((value, part) => (data[4 * at + part] += (value - data[4 * at + part]) * strength));
  imageValues(cut, scene.blocks).forEach((value, at) => {
    data[4 * at] = data[4 * at + 1] = data[4 * at + 2] = value === value ? 255 * ((value - level) / window + 0.5) : 16;
    data[4 * at + 3] = 255;
  });
  const masks = showsShapes ? scene.shapes.filter((shape) => shape.mask) : [];
  for (const shape of masks.filter((each) => each.role === "context")) {
    const inside = maskPixels(cut, shape.mask);
    inside.forEach((_, at) => isEdge(inside, at, 1) && blend(at, COLOURS[shape.side], 0.6));
  }
  const [reference, prediction] = ["reference", "prediction"].map((side) => {
    const shape = masks.find((each) => each.side === side && each.role !== "context");
    return shape ? maskPixels(cut, shape.mask) : new Uint8Array(PIXELS * PIXELS);
  });
  const fill = scene.blocks.length ? 0.28 : 0.45;
  const isKept = keptPixels(scene, cut);
  // A mask that was cut off does not end there, so it gets no outline there.
  const [wholeReference, wholePrediction] = [reference, prediction].map((inside) => inside.map((value, at) => (isKept[at] ? value : 1)));
  for (let at = 0; at < reference.length; at++) {
    if (!isKept[at]) {
      if (showsShapes && (at + Math.floor(at / PIXELS)) % 12 < 2) blend(at, at % 2 ? [30, 30, 30] : [190, 190, 190], 0.8);
      continue;
    }
    if (reference[at] !== prediction[at]) blend(at, reference[at] ? COLOURS.reference : COLOURS.prediction, fill);
    else if (reference[at] && !scene.blocks.length) blend(at, COLOURS.both, 0.2);
    if (isEdge(wholeReference, at, 2)) blend(at, COLOURS.reference, 1);
    // The prediction's edge is dashed, so that the reference's shows where the two coincide.
    const isDash = (((at % PIXELS) >> 2) + (Math.floor(at / PIXELS) >> 2)) % 3 > 0;
    if (isEdge(wholePrediction, at, 2) && isDash) blend(at, COLOURS.prediction, 1);
  }
  canvas.getContext("2d").putImageData(picture, 0, 0);
}

// The polygon in which a plane cuts a box, in the plane's own coordinates.
function boxSection([low, high], cut) {
  const reach = 2 * (length(minus(high, low)) + length(minus(low, cut.centre)));
  let ring = [[-reach, -reach], [reach, -reach], [reach, reach], [-reach, reach]];
  for (const axis of [0, 1, 2]) {
    for (const [bound, sign] of [[low[axis], 1], [high[axis], -1]]) {
      const depth = ([u, v]) => sign * (cut.centre[axis] + u * cut.across[axis] + v * cut.down[axis] - bound) + 1e-9;
      ring = ring.flatMap((point, at) => {
        const next = ring[(at + 1) % ring.length];
        const [here, there] = [depth(point), depth(next)];
        const crossing = here * there < 0 ? [add(point, times(minus(next, point), here / (here - there)))] : [];
        return here >= 0 ? [point, ...crossing] : crossing;
      });
    }
  }
  return ring;
}

function paintLines(svg, scene, cut, { showsShapes, cursor }) {
  const draw = (tag, className, attributes) => {
    const node = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries({ class: className, ...attributes })) node.setAttribute(name, value);
  };
  const inPlane = (point) => [cut.across, cut.down].map((along) => dot(minus(point, cut.centre), along));
  const isLoose = scene.isFlat && !scene.hasFrames; // a picture has no depth to be off by
  const height = (point) => (isLoose ? 0 : Math.abs(dot(minus(point, cut.centre), cut.normal)));
  const path = (className, rings) => rings[0]?.length && draw("path", className, { d: rings.map((ring) => `M${ring.join("L")}Z`).join("") });
  const ball = (className, { centre, radius }) => {
    const [cx, cy] = inPlane(centre);
    if (height(centre) < radius) draw("circle", className, { cx, cy, r: Math.sqrt(radius ** 2 - height(centre) ** 2) });
  };
  const mark = (className, point) => {
    const [[x, y], arm] = [inPlane(point), cut.width / 45];
    draw("path", `mark ${className}`, { d: `M${x - arm},${y}h${2 * arm}M${x},${y - arm}v${2 * arm}`, "data-x": x, "data-y": y });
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
    const [[x, y], gap, far] = [inPlane(cursor), cut.width / 4, 4 * cut.width];
    draw("path", "cursor", { d: `M${x - gap},${y}h${-far}M${x + gap},${y}h${far}M${x},${y - gap}v${-far}M${x},${y + gap}v${far}` });
  }
  if (!showsShapes) return;
  if (scene.limit) ball("limit", scene.limit);
  for (const shape of [...scene.shapes].sort((a, b) => (a.side === "prediction") - (b.side === "prediction"))) {
    const className = `${shape.side} ${shape.role}`;
    if (shape.rings) path(className, shape.rings.map((ring) => ring.map(([x, y]) => inPlane([x, y, 0]))));
    else if (shape.box && !scene.isFlat) path(className, [boxSection(shape.box, cut)]);
    else if (shape.box && height(shape.centre) < 0.5) {
      const [[left, top], [right, bottom]] = shape.box.map(inPlane);
      path(className, [[[left, top], [right, top], [right, bottom], [left, bottom]]]);
    } else if (shape.radius) ball(className, shape);
    const hasMark = shape.radius === 0 || (shape.role !== "context" && (scene.limit || (scene.showsCentre && shape.side === "prediction")));
    if (hasMark && shape.centre && isShown(shape.centre)) mark(className, shape.centre);
  }
}
