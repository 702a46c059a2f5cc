// One square of the image at one pyramid level, with its current and its original pixels.

import * as api from "./api.js";
import { alignToGrid, intersectBoxes, toRect } from "./boxes.js";

export class Tile {
  #currentBitmap;
  #originalBitmap;

  /** The tile covers `box` of the image, downsampled by the factor `shrink`. */
  constructor(box, shrink) {
    this.box = box;
    this.shrink = shrink;
  }

  get isLoaded() {
    return Boolean(this.#currentBitmap);
  }

  async loadBitmaps(state, isEdited) {
    const current = api.fetchPreview(state, this.box, this.shrink);
    const original = isEdited ? api.fetchPreview(state, this.box, this.shrink, true) : current;
    [this.#currentBitmap, this.#originalBitmap] = await Promise.all([current, original]);
  }

  /** Resolves to this tile at the version in `state`, and fetches only `changedBox` for it. */
  async fetchUpdatedTile(state, changedBox) {
    const box = intersectBoxes(alignToGrid(changedBox, this.shrink), this.box);
    const patch = await api.fetchPreview(state, box, this.shrink);
    const [x, y] = this.#toLocalRect(box);
    const canvas = new OffscreenCanvas(this.#currentBitmap.width, this.#currentBitmap.height);
    const context = canvas.getContext("2d");
    context.drawImage(this.#currentBitmap, 0, 0);
    context.clearRect(x, y, patch.width, patch.height);
    context.drawImage(patch, x, y);
    const tile = new Tile(this.box, this.shrink);
    tile.#currentBitmap = canvas.transferToImageBitmap();
    tile.#originalBitmap = this.#originalBitmap;
    return tile;
  }

  /** Draws `box`, which is in image coordinates and within the tile. */
  drawRegion(context, viewport, box, isOriginal) {
    const bitmap = isOriginal ? this.#originalBitmap : this.#currentBitmap;
    context.drawImage(bitmap, ...this.#toLocalRect(box), ...toRect(viewport.toCanvasBox(box)));
  }

  #toLocalRect({ left, top, right, bottom }) {
    const rect = [left - this.box.left, top - this.box.top, right - left, bottom - top];
    return rect.map((length) => length / this.shrink);
  }
}
