// One plane of a scene: the image and the masks on a canvas. `lines.js` draws all else above it.

import { add, dot, minus, times } from "./basics.js";

export const COLOURS = {
  reference: [70, 190, 255],
  prediction: [255, 170, 50],
  both: [235, 235, 235],
};
const SOFTWARE = { willReadFrequently: true }; // so that it needs no GPU
const NO_IMAGE_GREY = 16;
const HATCH_COLOURS = [
  [190, 190, 190],
  [30, 30, 30],
];
const HATCH_PERIOD = 12;
const DASH_PIXELS = 4;

/** @type {(cut: Cut, column: number, row: number) => Vector} */
function pointOf({ centre, across, down, side, columns, rows }, column, row) {
  return add(
    centre,
    add(times(across, (column - columns / 2) * side), times(down, (row - rows / 2) * side)),
  );
}

/** The inverse of `pointOf`. @type {(cut: Cut, point: Vector) => number[]} */
function pixelOf({ centre, across, down, side, columns, rows }, point) {
  const offset = minus(point, centre);
  return [dot(offset, across) / side + columns / 2, dot(offset, down) / side + rows / 2];
}

/** The finest that holds a point. @type {(blocks: ImageBlock[], point: Vector) => ImageBlock} */
export function blockAt(blocks, point) {
  return blocks.findLast((block) => !Number.isNaN(block.at(...block.grid.toIndex(point))));
}

/**
 * Visit each pixel of a cut, with its place as a voxel index of a grid.
 * @param {Cut} cut
 * @param {Grid} grid
 * @param {(pixel: number, x: number, y: number, z: number) => void} visit
 */
function eachPixel(cut, grid, visit) {
  const { side, columns, rows } = cut;
  const firstCentre = pointOf(cut, 0.5, 0.5);
  const start = grid.toIndex(firstCentre);
  const right = grid.indexStep(times(cut.across, side));
  const below = grid.indexStep(times(cut.down, side));
  for (let row = 0; row < rows; row++) {
    const [x, y, z] = add(start, times(below, row));
    for (let column = 0; column < columns; column++) {
      visit(
        row * columns + column,
        x + column * right[0],
        y + column * right[1],
        z + column * right[2],
      );
    }
  }
}

/**
 * The image's value at each pixel, or NaN where there is no image.
 * @param {Cut} cut
 * @param {ImageBlock[]} blocks The first is the coarse one, which fills what the others leave.
 */
export function imageValues(cut, blocks) {
  const values = new Float32Array(cut.columns * cut.rows).fill(NaN);
  for (const block of [...blocks].reverse()) {
    eachPixel(cut, block.grid, (pixel, x, y, z) => {
      if (Number.isNaN(values[pixel])) values[pixel] = block.at(x, y, z);
    });
  }
  return values;
}

/**
 * 1 for each pixel that lies in a mask.
 * @param {Cut} cut
 * @param {Mask | undefined} mask
 */
function maskPixels(cut, mask) {
  const inside = new Uint8Array(cut.columns * cut.rows);
  if (!mask) return inside;
  const heights = mask.corners().map((corner) => dot(minus(corner, cut.centre), cut.normal));
  const isBesideThePlane = Math.min(...heights) > 0 || Math.max(...heights) < 0;
  if (isBesideThePlane) return inside;
  eachPixel(cut, mask.grid, (pixel, x, y, z) => {
    inside[pixel] = Number(mask.has(Math.round(x), Math.round(y), Math.round(z)));
  });
  return inside;
}

/**
 * Whether a pixel is in a mask and near its outside. The border of the view is no edge.
 * @param {Uint8Array} inside
 * @param {number} pixel
 * @param {number} thickness
 * @param {number} columns
 */
function isEdge(inside, pixel, thickness, columns) {
  if (!inside[pixel]) return false;
  const column = pixel % columns;
  return (
    (column >= thickness && inside[pixel - thickness] === 0) ||
    (column < columns - thickness && inside[pixel + thickness] === 0) ||
    inside[pixel - thickness * columns] === 0 ||
    inside[pixel + thickness * columns] === 0
  );
}

/**
 * 1 for each pixel in the part of the masks that the result has kept.
 * @param {Scene} scene
 * @param {Cut} cut
 */
function keptPixels(scene, cut) {
  const isKept = new Uint8Array(cut.columns * cut.rows).fill(1);
  if (!scene.kept) return isKept;
  const [low, high] = scene.kept;
  eachPixel(cut, scene.grid, (pixel, ...index) => {
    isKept[pixel] = Number(
      index.every((value, axis) => value >= low[axis] - 0.5 && value <= high[axis] + 0.5),
    );
  });
  return isKept;
}

/**
 * Move a pixel towards a colour. A strength of 1 replaces it.
 * @param {ImageData} picture
 * @param {number} pixel
 * @param {number[]} colour
 * @param {number} strength
 */
function blend({ data }, pixel, colour, strength) {
  for (let part = 0; part < 3; part++) {
    data[4 * pixel + part] += (colour[part] - data[4 * pixel + part]) * strength;
  }
}

/** @type {(scene: Scene, cut: Cut, settings: Settings) => ImageData} */
function greyPicture(scene, cut, { level, window }) {
  const picture = new ImageData(cut.columns, cut.rows);
  const { data } = picture;
  imageValues(cut, scene.blocks).forEach((value, pixel) => {
    const grey = Number.isNaN(value) ? NO_IMAGE_GREY : 255 * ((value - level) / window + 0.5);
    data[4 * pixel] = data[4 * pixel + 1] = data[4 * pixel + 2] = grey;
    data[4 * pixel + 3] = 255;
  });
  return picture;
}

/** The case's other masks get a thin outline. @type {Painter} */
function paintContext(picture, scene, cut) {
  for (const shape of scene.shapes.filter((each) => each.mask && each.role === "context")) {
    const inside = maskPixels(cut, shape.mask);
    for (let pixel = 0; pixel < inside.length; pixel++) {
      if (isEdge(inside, pixel, 1, cut.columns)) blend(picture, pixel, COLOURS[shape.side], 0.6);
    }
  }
}

/** The row's own two masks: tinted where they differ, and outlined. @type {Painter} */
function paintPair(picture, scene, cut) {
  const pair = scene.shapes.filter((shape) => shape.mask && shape.role !== "context");
  const reference = maskPixels(cut, pair.find((shape) => shape.side === "reference")?.mask);
  const prediction = maskPixels(cut, pair.find((shape) => shape.side === "prediction")?.mask);
  const hasImage = scene.image || scene.blocks.length > 0;
  // A reviewer has to see through the one mask that there is.
  const tint = scene.opensWhole ? 0 : hasImage ? 0.28 : 0.45;
  const isKept = keptPixels(scene, cut);
  // A mask that was cut off does not end there, so it gets no outline there.
  const uncut = (inside) => inside.map((value, pixel) => (isKept[pixel] ? value : 1));
  const uncutReference = uncut(reference);
  const uncutPrediction = uncut(prediction);

  for (let pixel = 0; pixel < isKept.length; pixel++) {
    const row = Math.floor(pixel / cut.columns);
    const column = pixel % cut.columns;
    if (!isKept[pixel]) {
      if ((row + column) % HATCH_PERIOD < 2) blend(picture, pixel, HATCH_COLOURS[column % 2], 0.8);
      continue;
    }
    if (reference[pixel] !== prediction[pixel]) {
      const colour = reference[pixel] ? COLOURS.reference : COLOURS.prediction;
      blend(picture, pixel, colour, tint);
    } else if (reference[pixel] && !hasImage) {
      blend(picture, pixel, COLOURS.both, 0.2);
    }
    if (isEdge(uncutReference, pixel, 2, cut.columns)) blend(picture, pixel, COLOURS.reference, 1);
    // The prediction's edge is dashed, so that the reference's shows where the two coincide.
    const isDash = (Math.floor(column / DASH_PIXELS) + Math.floor(row / DASH_PIXELS)) % 3 > 0;
    if (isDash && isEdge(uncutPrediction, pixel, 2, cut.columns))
      blend(picture, pixel, COLOURS.prediction, 1);
  }
}

// The slice that each canvas last showed, in grey. It serves again until the window changes.
const GREY_SLICES = new WeakMap();

/** @type {(pen: CanvasRenderingContext2D, cut: Cut, slice: Slice, settings: Settings) => void} */
function paintSlice(pen, cut, slice, { level, window }) {
  const grey = GREY_SLICES.get(pen) ?? { canvas: document.createElement("canvas") };
  GREY_SLICES.set(pen, grey);
  if (grey.slice !== slice || grey.level !== level || grey.window !== window) {
    const { width, height, values } = slice;
    const picture = new ImageData(width, height);
    const pixels = new Uint32Array(picture.data.buffer);
    const [black, factor] = [level - window / 2, 255 / window];
    for (let at = 0; at < pixels.length; at++) {
      const value = (values[at] - black) * factor;
      pixels[at] =
        0xff000000 | (0x010101 * (value > 255 ? 255 : value > 0 ? (value + 0.5) | 0 : 0));
    }
    Object.assign(grey.canvas, { width, height })
      .getContext("2d", SOFTWARE)
      .putImageData(picture, 0, 0);
    Object.assign(grey, { slice, level, window });
  }
  const [right, below] = slice.steps.map((step) =>
    [cut.across, cut.down].map((along) => dot(step, along) / cut.side),
  );
  const [left, top] = pixelOf(cut, slice.corner);
  // Made much smaller, a picture would lose a small lesion between the samples.
  pen.imageSmoothingQuality = Math.hypot(...right) < 0.6 ? "medium" : "low";
  pen.setTransform(right[0], right[1], below[0], below[1], left, top);
  pen.drawImage(grey.canvas, 0, 0);
  pen.resetTransform();
}

// Masks are painted pixel by pixel, so only on the part of the view that they can reach.
/** @type {(pen: CanvasRenderingContext2D, scene: Scene, cut: Cut) => void} */
function paintMasks(pen, scene, cut) {
  const size = [cut.columns, cut.rows];
  const corners = scene.shapes
    .flatMap((shape) => shape.mask?.corners() ?? [])
    .map((each) => pixelOf(cut, each));
  if (scene.kept) corners.push([0, 0], size);
  const bound = (pick, margin) =>
    size.map((side, axis) =>
      Math.min(Math.max(Math.round(pick(...corners.map((each) => each[axis]))) + margin, 0), side),
    );
  const [[left, top], [right, bottom]] = [bound(Math.min, -4), bound(Math.max, 4)];
  if (right <= left || bottom <= top) return;
  const centre = pointOf(cut, (left + right) / 2, (top + bottom) / 2);
  const part = { ...cut, centre, columns: right - left, rows: bottom - top };
  const picture = pen.getImageData(left, top, part.columns, part.rows);
  paintContext(picture, scene, part);
  paintPair(picture, scene, part);
  pen.putImageData(picture, left, top);
}

/** @type {(canvas: HTMLCanvasElement, scene: Scene, cut: Cut, settings: Settings, slice?: Slice) => void} */
export function paintCanvas(canvas, scene, cut, settings, slice) {
  if (canvas.width !== cut.columns || canvas.height !== cut.rows)
    Object.assign(canvas, { width: cut.columns, height: cut.rows });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", SOFTWARE));
  pen.fillStyle = `rgb(${NO_IMAGE_GREY} ${NO_IMAGE_GREY} ${NO_IMAGE_GREY})`;
  pen.fillRect(0, 0, cut.columns, cut.rows);
  if (slice) paintSlice(pen, cut, slice, settings);
  else if (scene.blocks.length) pen.putImageData(greyPicture(scene, cut, settings), 0, 0);
  if (settings.showsShapes) paintMasks(pen, scene, cut);
}
