// Grids, masks and images. World coordinates are ITK's: x to the patient's left, y to the back, z to the head.

import { add, bytesOf, cross, dot, greatest, length, midway, minus, times } from "./basics.js";

export class Grid {
  constructor({ size, spacing, origin, direction, placed }) {
    this.size = size;
    this.spacing = spacing;
    this.origin = origin;
    this.placed = placed;
    this.axes = [0, 1, 2].map((axis) => [0, 3, 6].map((row) => direction[row + axis]));
    this.steps = this.axes.map((along, axis) => times(along, spacing[axis]));
    const [x, y, z] = this.steps;
    this.inverse = [cross(y, z), cross(z, x), cross(x, y)].map((row) =>
      times(row, 1 / dot(x, cross(y, z))),
    );
    this.flatAxis = size.lastIndexOf(1);
  }

  toWorld(index) {
    return this.steps.reduce(
      (point, step, axis) => add(point, times(step, index[axis])),
      this.origin,
    );
  }

  indexStep(vector) {
    return this.inverse.map((row) => dot(row, vector));
  }

  toIndex(point) {
    return this.indexStep(minus(point, this.origin));
  }

  // The distance between the slices that lie most nearly across a direction.
  sliceStep(normal) {
    return this.spacing[greatest([0, 1, 2], (axis) => Math.abs(dot(this.axes[axis], normal)))];
  }
}

// A mask as runs along x, in the form of geometry/sketch.py.
export class Mask {
  static async decode(grid, encoded) {
    const inflated = new Blob([bytesOf(encoded)])
      .stream()
      .pipeThrough(new DecompressionStream("deflate"));
    const steps = new Uint16Array(await new Response(inflated).arrayBuffer());
    const count = steps.length / 4;
    const columns = [0, 1, 2, 3].map((column) => {
      let value = 0;
      return Int32Array.from(
        steps.subarray(column * count, (column + 1) * count),
        (step) => (value = (value + step) & 65535),
      );
    });
    return new Mask(
      grid,
      Array.from({ length: count }, (_, run) => [
        columns[0][run],
        columns[1][run],
        columns[2][run],
        columns[3][run] || 65536,
      ]),
    );
  }

  // Each run is [z, y, first x, end x].
  constructor(grid, runs) {
    this.grid = grid;
    this.runs = runs;
    this.rows = new Map();
    this.low = [Infinity, Infinity, Infinity];
    this.high = [-1, -1, -1];
    for (const run of runs) {
      const [z, y, first, end] = run;
      const row = z * 65536 + y;
      if (!this.rows.has(row)) this.rows.set(row, []);
      this.rows.get(row).push(run);
      this.low = [Math.min(this.low[0], first), Math.min(this.low[1], y), Math.min(this.low[2], z)];
      this.high = [
        Math.max(this.high[0], end - 1),
        Math.max(this.high[1], y),
        Math.max(this.high[2], z),
      ];
    }
  }

  has(x, y, z) {
    const { low, high } = this;
    if (x < low[0] || x > high[0] || y < low[1] || y > high[1] || z < low[2] || z > high[2])
      return false;
    return this.rows.get(z * 65536 + y)?.some((run) => run[2] <= x && x < run[3]) ?? false;
  }

  without(other) {
    const left = [];
    for (let [z, y, first, end] of this.runs) {
      for (const cut of other.rows.get(z * 65536 + y) ?? []) {
        if (cut[3] <= first || cut[2] >= end) continue;
        if (cut[2] > first) left.push([z, y, first, cut[2]]);
        first = cut[3];
      }
      if (first < end) left.push([z, y, first, end]);
    }
    return new Mask(this.grid, left);
  }

  corners() {
    if (!this.runs.length) return [];
    const ends = (axis) => [this.low[axis] - 0.5, this.high[axis] + 0.5];
    return ends(0).flatMap((x) =>
      ends(1).flatMap((y) => ends(2).map((z) => this.grid.toWorld([x, y, z]))),
    );
  }

  // The centre of the voxel nearest to a point.
  nearest(point) {
    const [px, py, pz] = this.grid.toIndex(point);
    const [sx, sy, sz] = this.grid.spacing;
    let least = Infinity;
    let best = null;
    for (const [z, y, first, end] of this.runs) {
      const x = Math.min(Math.max(Math.round(px), first), end - 1);
      const squared = ((x - px) * sx) ** 2 + ((y - py) * sy) ** 2 + ((z - pz) * sz) ** 2;
      if (squared < least) [least, best] = [squared, [x, y, z]];
    }
    return this.grid.toWorld(best);
  }

  // A voxel in the middle of the largest patch on the largest slice across a direction.
  widest(normal) {
    const step = this.grid.sliceStep(normal);
    const [start, ...rises] = [this.grid.origin, ...this.grid.steps].map(
      (vector) => dot(vector, normal) / step,
    );
    const offset = start - Math.round(start);
    const eachVoxel = (visit) => {
      for (const [z, y, first, end] of this.runs) {
        const inRow = start - offset + y * rises[1] + z * rises[2];
        if (Math.abs(rises[0]) < 1e-6)
          visit(Math.round(inRow), (first + end - 1) / 2, y, z, end - first);
        else for (let x = first; x < end; x++) visit(Math.round(inRow + x * rises[0]), x, y, z, 1);
      }
    };
    const areas = new Map();
    eachVoxel((slice, _x, _y, _z, count) => areas.set(slice, (areas.get(slice) ?? 0) + count));
    const chosen = greatest([...areas], ([, area]) => area)[0];
    const patches = new Map();
    eachVoxel((slice, x, y, z, count) => {
      if (slice !== chosen) return;
      const key = [x, y, z].map((index) => index >> 4).join();
      const [area, sum] = patches.get(key) ?? [0, [0, 0, 0]];
      patches.set(key, [area + count, add(sum, times([x, y, z], count))]);
    });
    const [area, sum] = greatest([...patches.values()], ([area]) => area);
    const target = times(sum, 1 / area);
    let least = Infinity;
    let best = null;
    eachVoxel((slice, x, y, z) => {
      const distance = slice === chosen ? length(minus([x, y, z], target)) : Infinity;
      if (distance < least) [least, best] = [distance, [Math.floor(x), y, z]];
    });
    return this.grid.toWorld(best);
  }

  // The voxel farthest from another mask, among the ends of a sample of the runs, and its distance.
  farthestFrom(other) {
    const SAMPLE = 150;
    const ends = this.runs.flatMap(([z, y, first, end]) => [
      [first, y, z],
      [end - 1, y, z],
    ]);
    const middle = midway(other.low, other.high);
    const outwards = (index) =>
      length(minus(index, middle).map((steps, axis) => steps * this.grid.spacing[axis]));
    const outermost = ends
      .map((index) => ({ index, reach: outwards(index) }))
      .sort((a, b) => b.reach - a.reach)
      .slice(0, SAMPLE);
    const spread = ends.filter((_, at) => at % Math.ceil(ends.length / SAMPLE) === 0);
    const points = [...outermost.map(({ index }) => index), ...spread].map((index) =>
      this.grid.toWorld(index),
    );
    return greatest(
      points.map((point) => ({ point, distance: length(minus(point, other.nearest(point))) })),
      (each) => each.distance,
    );
  }
}

// A part of an image, in the form of report/cases/blocks.py.
export class ImageBlock {
  static async decode({ grid, tile, low, high, jpeg, isReduced }) {
    const sheet = await createImageBitmap(new Blob([bytesOf(jpeg)], { type: "image/jpeg" }));
    const canvas = Object.assign(document.createElement("canvas"), {
      width: sheet.width,
      height: sheet.height,
    });
    const pen = canvas.getContext("2d");
    pen.drawImage(sheet, 0, 0);
    const { data } = pen.getImageData(0, 0, sheet.width, sheet.height);
    const [width, height, depth] = grid.size;
    const across = sheet.width / tile[0];
    const values = new Float32Array(width * height * depth);
    for (let z = 0, at = 0; z < depth; z++) {
      const corner = Math.floor(z / across) * tile[1] * sheet.width + (z % across) * tile[0];
      for (let y = 0; y < height; y++) {
        for (let x = 0; x < width; x++)
          values[at++] = low + (data[4 * (corner + y * sheet.width + x)] * (high - low)) / 255;
      }
    }
    return new ImageBlock(new Grid(grid), values, low, high, isReduced);
  }

  /** @param {Grid} grid @param {Float32Array} values @param {number} low @param {number} high */
  constructor(grid, values, low, high, isReduced = false) {
    this.isReduced = isReduced;
    this.grid = grid;
    this.values = values;
    this.low = low;
    this.high = high;
  }

  // The value between the voxels round an index, or NaN beyond the block.
  at(x = 0, y = 0, z = 0) {
    const [width, height, depth] = this.grid.size;
    if (depth === 1) z = 0;
    if (x < -0.5 || y < -0.5 || z < -0.5 || x > width - 0.5 || y > height - 0.5 || z > depth - 0.5)
      return NaN;
    x = Math.min(Math.max(x, 0), width - 1);
    y = Math.min(Math.max(y, 0), height - 1);
    z = Math.min(Math.max(z, 0), depth - 1);
    const fx = x % 1;
    const fy = y % 1;
    const fz = z % 1;
    const { values } = this;
    const first = x - fx + width * (y - fy + height * (z - fz));
    const inRow = (at) => (fx ? values[at] * (1 - fx) + values[at + 1] * fx : values[at]);
    const inSlice = (at) => (fy ? inRow(at) * (1 - fy) + inRow(at + width) * fy : inRow(at));
    return fz ? inSlice(first) * (1 - fz) + inSlice(first + width * height) * fz : inSlice(first);
  }
}
