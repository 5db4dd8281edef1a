// One plane of a scene: the image and the masks on a canvas. `lines.js` draws all else above it.

import { add, dot, minus, times } from "./basics.js";

export const PIXELS = 384;
export const COLOURS = {
  reference: [70, 190, 255],
  prediction: [255, 170, 50],
  both: [235, 235, 235],
};
const NO_IMAGE_GREY = 16;
const HATCH_COLOURS = [
  [190, 190, 190],
  [30, 30, 30],
];
const HATCH_PERIOD = 12;
const DASH_PIXELS = 4;

/**
 * Visit each pixel of a cut, with its place as a voxel index of a grid.
 * @param {Cut} cut
 * @param {Grid} grid
 * @param {(pixel: number, x: number, y: number, z: number) => void} visit
 */
function eachPixel(cut, grid, visit) {
  const side = cut.width / PIXELS;
  const firstCentre = add(cut.centre, times(add(cut.across, cut.down), (side - cut.width) / 2));
  const start = grid.toIndex(firstCentre);
  const right = grid.indexStep(times(cut.across, side));
  const below = grid.indexStep(times(cut.down, side));
  for (let row = 0; row < PIXELS; row++) {
    const [x, y, z] = add(start, times(below, row));
    for (let column = 0; column < PIXELS; column++) {
      visit(
        row * PIXELS + column,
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
  const values = new Float32Array(PIXELS * PIXELS).fill(NaN);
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
  const inside = new Uint8Array(PIXELS * PIXELS);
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
 */
function isEdge(inside, pixel, thickness) {
  if (!inside[pixel]) return false;
  const column = pixel % PIXELS;
  return (
    (column >= thickness && inside[pixel - thickness] === 0) ||
    (column < PIXELS - thickness && inside[pixel + thickness] === 0) ||
    inside[pixel - thickness * PIXELS] === 0 ||
    inside[pixel + thickness * PIXELS] === 0
  );
}

/**
 * 1 for each pixel in the part of the masks that the result has kept.
 * @param {Scene} scene
 * @param {Cut} cut
 */
function keptPixels(scene, cut) {
  const isKept = new Uint8Array(PIXELS * PIXELS).fill(1);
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
  const picture = new ImageData(PIXELS, PIXELS);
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
      if (isEdge(inside, pixel, 1)) blend(picture, pixel, COLOURS[shape.side], 0.6);
    }
  }
}

/** The row's own two masks: tinted where they differ, and outlined. @type {Painter} */
function paintPair(picture, scene, cut) {
  const pair = scene.shapes.filter((shape) => shape.mask && shape.role !== "context");
  const reference = maskPixels(cut, pair.find((shape) => shape.side === "reference")?.mask);
  const prediction = maskPixels(cut, pair.find((shape) => shape.side === "prediction")?.mask);
  const hasImage = scene.blocks.length > 0;
  const isKept = keptPixels(scene, cut);
  // A mask that was cut off does not end there, so it gets no outline there.
  const uncut = (inside) => inside.map((value, pixel) => (isKept[pixel] ? value : 1));
  const uncutReference = uncut(reference);
  const uncutPrediction = uncut(prediction);

  for (let pixel = 0; pixel < isKept.length; pixel++) {
    const row = Math.floor(pixel / PIXELS);
    const column = pixel % PIXELS;
    if (!isKept[pixel]) {
      if ((row + column) % HATCH_PERIOD < 2) blend(picture, pixel, HATCH_COLOURS[column % 2], 0.8);
      continue;
    }
    if (reference[pixel] !== prediction[pixel]) {
      const colour = reference[pixel] ? COLOURS.reference : COLOURS.prediction;
      blend(picture, pixel, colour, hasImage ? 0.28 : 0.45);
    } else if (reference[pixel] && !hasImage) {
      blend(picture, pixel, COLOURS.both, 0.2);
    }
    if (isEdge(uncutReference, pixel, 2)) blend(picture, pixel, COLOURS.reference, 1);
    // The prediction's edge is dashed, so that the reference's shows where the two coincide.
    const isDash = (Math.floor(column / DASH_PIXELS) + Math.floor(row / DASH_PIXELS)) % 3 > 0;
    if (isDash && isEdge(uncutPrediction, pixel, 2)) blend(picture, pixel, COLOURS.prediction, 1);
  }
}

/** @type {(canvas: HTMLCanvasElement, scene: Scene, cut: Cut, settings: Settings) => void} */
export function paintCanvas(canvas, scene, cut, settings) {
  const picture = greyPicture(scene, cut, settings);
  if (settings.showsShapes) {
    paintContext(picture, scene, cut);
    paintPair(picture, scene, cut);
  }
  canvas.getContext("2d").putImageData(picture, 0, 0);
}
