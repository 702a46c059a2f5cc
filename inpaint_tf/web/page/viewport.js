// The pan and zoom transform. Stage points are [x, y] in CSS pixels; image points in image pixels.

const FIT_MARGIN = 12; // CSS pixels
const MAX_ZOOM = 32;

const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

export class Viewport {
  #imageSize = { width: 1, height: 1 };
  #stageSize = [1, 1];
  #imageCenter = [0, 0]; // the image point at the stage's center
  #isFitted = true;
  #onChange;
  scale = 1; // CSS pixels per image pixel

  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** Device pixels per image pixel. */
  get zoom() {
    return this.scale * devicePixelRatio;
  }

  /** The stage point at the stage's center. */
  get center() {
    return this.#stageSize.map((length) => length / 2);
  }

  /** The stage's bounds, in image coordinates. */
  get visibleBox() {
    const [left, top] = this.toImagePoint([0, 0]);
    const [right, bottom] = this.toImagePoint(this.#stageSize);
    return { left, top, right, bottom };
  }

  /** Whether the image that was last fitted had this size. */
  hasImageSize({ width, height }) {
    return width === this.#imageSize.width && height === this.#imageSize.height;
  }

  get #fitScale() {
    const [width, height] = this.#stageSize.map((length) => Math.max(length - 2 * FIT_MARGIN, 1));
    return Math.min(width / this.#imageSize.width, height / this.#imageSize.height);
  }

  toImagePoint(stagePoint) {
    return stagePoint.map(
      (value, axis) => this.#imageCenter[axis] + (value - this.center[axis]) / this.scale,
    );
  }

  /** Converts an image box to whole device pixels, so that adjacent tiles have no seam. */
  toCanvasBox({ left, top, right, bottom }) {
    const toDevicePixels = (value) => Math.round(value * this.zoom);
    const [x, y] = this.toImagePoint([0, 0]).map(toDevicePixels);
    return {
      left: toDevicePixels(left) - x,
      top: toDevicePixels(top) - y,
      right: toDevicePixels(right) - x,
      bottom: toDevicePixels(bottom) - y,
    };
  }

  setSize(stageSize) {
    if (stageSize.every((length, axis) => length === this.#stageSize[axis])) return;
    this.#stageSize = stageSize;
    if (this.#isFitted) this.fitImage();
  }

  fitImage(imageSize = this.#imageSize) {
    this.#imageSize = imageSize;
    this.scale = this.#fitScale;
    this.#imageCenter = [imageSize.width / 2, imageSize.height / 2];
    this.#isFitted = true;
    this.#onChange();
  }

  /** Moves the image by `offset` CSS pixels, but keeps the stage's center inside it. */
  panBy(offset) {
    const limits = [this.#imageSize.width, this.#imageSize.height];
    this.#imageCenter = this.#imageCenter.map((value, axis) =>
      clamp(value - offset[axis] / this.scale, 0, limits[axis]),
    );
    this.#isFitted = false;
    this.#onChange();
  }

  /** Multiplies the scale by `factor`. The image point under `anchor` does not move. */
  zoomBy(factor, anchor = this.center) {
    const minScale = Math.min(this.#fitScale / 2, 1 / devicePixelRatio);
    const maxScale = Math.max(this.#fitScale, MAX_ZOOM / devicePixelRatio);
    const before = this.toImagePoint(anchor);
    this.scale = clamp(this.scale * factor, minScale, maxScale);
    this.panBy(this.toImagePoint(anchor).map((value, axis) => (value - before[axis]) * this.scale));
  }
}
