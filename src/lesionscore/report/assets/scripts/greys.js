// Which values of an image are shown from black to white: a window's level and its width.

const CT_WINDOWS = {
  lung: [-600, 1500],
  soft: [40, 400],
  bone: [500, 2000],
  brain: [40, 80],
  vessels: [300, 700],
};
const CT_AIR = -500;
const SAMPLE = 20000;

export class Greys {
  /** `values` are those of the first view. @param {ArrayLike<number>} values */
  constructor(values, low = Infinity, high = -Infinity) {
    const stride = Math.ceil(values.length / SAMPLE) | 1;
    const sample = [];
    for (let at = 0; at < values.length; at++) {
      const value = values[at];
      if (!Number.isFinite(value)) continue;
      if (value < low) low = value;
      if (value > high) high = value;
      if (at % stride === 0) sample.push(value);
    }
    this.sample = Float32Array.from(sample).sort();
    this.low = low <= high ? low : 0;
    this.high = low <= high ? high : 1;
    this.isCT = this.low < CT_AIR;
  }

  share(least, most) {
    return this.sample.filter((value) => value > least && value < most).length / this.sample.length;
  }

  // Without a preset: on CT the lung or soft tissue, and otherwise a little more than the view holds.
  window(preset) {
    const { low, high, sample } = this;
    if (preset === "range") return [(low + high) / 2, high - low || 1];
    if (preset) return CT_WINDOWS[preset];
    // Air round the patient is darker than lung.
    if (this.isCT && this.share(-950, -650) > 0.1) return CT_WINDOWS.lung;
    if (this.isCT && this.share(-160, 240) > 0.2) return CT_WINDOWS.soft;
    const dark = sample[Math.floor(sample.length * 0.01)] ?? low;
    const bright = sample[Math.floor(sample.length * 0.995)] ?? high;
    return [(dark + bright) / 2, Math.max(1.3 * (bright - dark), (high - low) / 2, 1e-6)];
  }
}
