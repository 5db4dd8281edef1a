// An image on the site, at its own resolution and grey range. Each slice is fetched when it is needed.

import { dot, greatest } from "./basics.js";
import { Grid } from "./volumes.js";

const AXES = [0, 1, 2];
const MOST_BYTES = 400e6;
const MOST_REQUESTS = 2; // for each axis, so that a fast wheel does not queue up old slices
const AHEAD = [1, 2, 3, -1];
const PAUSE_MS = 3000;
const TYPES = {
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  float32: Float32Array,
};

export class Slice {
  /** `along` has the image's axes of a row and of a column. */
  constructor(image, axis, index, values) {
    this.along = AXES.filter((each) => each !== axis);
    this.width = image.grid.size[this.along[0]];
    this.height = image.grid.size[this.along[1]];
    this.steps = this.along.map((each) => image.grid.steps[each]);
    this.corner = image.grid.toWorld(AXES.map((each) => (each === axis ? index : -0.5)));
    this.grid = image.grid;
    this.values = values;
    this.key = `${axis}/${index}`;
  }

  // The stored value of the voxel at a point, or NaN beside the slice.
  at(point) {
    const index = this.grid.toIndex(point);
    const [x, y] = this.along.map((axis) => Math.round(index[axis]));
    const isWithin = x >= 0 && y >= 0 && x < this.width && y < this.height;
    return isWithin ? this.values[y * this.width + x] : NaN;
  }
}

export class FullImage {
  onArrival = () => {};
  hasFailed = false;

  constructor(grid, address) {
    this.grid = new Grid(grid);
    this.address = address;
    /** The least recently used comes first. @type {Map<string, Slice>} */
    this.slices = new Map();
    /** @type {Map<string, Promise<void>>[]} */
    this.requests = AXES.map(() => new Map());
  }

  /** The axis and the index of the slice that a cut shows. It is null for a slanted cut. */
  placeOf(cut) {
    const { grid } = this;
    const share = (axis) => Math.abs(dot(grid.axes[axis], cut.normal));
    const axis = greatest(AXES, share);
    if (share(axis) < 0.999) return null;
    return [axis, grid.size[axis] === 1 ? 0 : Math.round(grid.toIndex(cut.centre)[axis])];
  }

  /** @param {number[]} place */
  holds([axis, index]) {
    return index >= 0 && index < this.grid.size[axis];
  }

  // It is null until it has arrived.
  sliceAt(place) {
    const key = place.join("/");
    const slice = this.slices.get(key);
    if (!slice) {
      this.request(place);
      return null;
    }
    this.slices.delete(key);
    this.slices.set(key, slice);
    return slice;
  }

  /** @param {number[]} place @param {number} direction */
  fetchAhead([axis, index], direction) {
    for (const step of AHEAD) this.request([axis, index + direction * step]);
  }

  request(place) {
    const key = place.join("/");
    const requests = this.requests[place[0]];
    const isNeeded = this.holds(place) && !this.slices.has(key) && !requests.has(key);
    if (!isNeeded || requests.size >= MOST_REQUESTS) return;
    const ended = () => {
      requests.delete(key);
      this.onArrival();
    };
    requests.set(key, this.load(place).then(ended));
  }

  async load([axis, index]) {
    try {
      const response = await fetch(`${this.address}axis=${axis}&index=${index}`);
      if (response.status === 202) return; // the server is still decoding it
      const values = new TYPES[response.headers.get("X-Value-Type")](await response.arrayBuffer());
      const slice = new Slice(this, axis, index, values);
      this.slices.set(slice.key, slice);
      this.hasFailed = false;
      let bytes = [...this.slices.values()].reduce((sum, each) => sum + each.values.byteLength, 0);
      for (const [key, oldest] of this.slices) {
        if (bytes <= MOST_BYTES) break;
        bytes -= oldest.values.byteLength;
        this.slices.delete(key);
      }
    } catch {
      this.hasFailed = true;
      this.onArrival();
      await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    }
  }
}
