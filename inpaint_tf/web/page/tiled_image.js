// A cache of the visible tiles of an image pyramid, so that an image of any size zooms to 100%.

import { alignToGrid, getBounds, intersectBoxes } from "./boxes.js";
import { Tile } from "./tile.js";

const TILE_SIZE = 512;
const MAX_INACTIVE_TILE_COUNT = 100;
const STALE_RETRY_DELAY_MS = 250;

export class TiledImage {
  #tiles = new Map(); // in least-recently-drawn order
  #activeTiles = new Set(); // those that the last frame needed
  #editedBoxes = [];

  /** `listener` has `onChange()` and `onError(error)`. */
  constructor(state, listener) {
    this.state = state;
    this.listener = listener;
  }

  /** Whether the last frame was drawn entirely at the resolution that its zoom needs. */
  get isLoaded() {
    return this.#activeTiles.size > 0 && this.#activeTiles.values().every((tile) => tile.isLoaded);
  }

  get #maxShrink() {
    return getMaxShrink(this.state);
  }

  /**
   * Switches to the version in `state`, which differs from the current one in `changedBox`.
   * The new pixels are fetched first, so a failure leaves the current version on the screen.
   */
  async updateState(state, changedBox) {
    const isResized = state.width !== this.state.width || state.height !== this.state.height;
    const isChanged = (tile) => isResized || intersectBoxes(tile.box, changedBox);
    const visibleTiles = [...this.#activeTiles].filter((tile) => tile.isLoaded && isChanged(tile));
    const updatedTiles = await Promise.all(
      isResized
        ? [fetchRootTile(state)]
        : visibleTiles.map((tile) => tile.fetchUpdatedTile(state, changedBox)),
    );
    this.state = state;
    this.#editedBoxes.push(changedBox);
    for (const tile of this.#tiles.values().filter(isChanged)) this.#evictTile(tile);
    for (const tile of updatedTiles) {
      this.#tiles.set(getTileKey(tile.box.left, tile.box.top, tile.shrink), tile);
      this.#activeTiles.add(tile);
    }
  }

  /** Frees all tiles but the coarsest, for an image that is no longer displayed. */
  evictDetailTiles() {
    for (const tile of this.#tiles.values()) {
      if (tile.shrink < this.#maxShrink) this.#evictTile(tile);
    }
  }

  /** Draws the visible tiles. A coarser tile substitutes for one that is still loading. */
  drawTiles(context, viewport, isOriginal) {
    this.#activeTiles.clear();
    const idealShrink = 2 ** Math.floor(Math.log2(1 / viewport.zoom));
    const shrink = Math.min(Math.max(idealShrink, 1), this.#maxShrink);
    this.#activateTile(0, 0, this.#maxShrink);
    const span = TILE_SIZE * shrink;
    const visibleBox = alignToGrid(viewport.visibleBox, span);
    const { left, top, right, bottom } = intersectBoxes(visibleBox, getBounds(this.state));
    for (let y = top; y < bottom; y += span) {
      for (let x = left; x < right; x += span) {
        const { box } = this.#activateTile(x, y, shrink);
        this.#findLoadedTile(x, y, shrink)?.drawRegion(context, viewport, box, isOriginal);
      }
    }
    const excessCount = this.#tiles.size - this.#activeTiles.size - MAX_INACTIVE_TILE_COUNT;
    for (const tile of this.#tiles.values().take(Math.max(excessCount, 0))) this.#evictTile(tile);
  }

  #activateTile(x, y, shrink) {
    const key = getTileKey(x, y, shrink);
    const tile = this.#tiles.get(key) ?? this.#requestTile(x, y, shrink);
    this.#tiles.delete(key);
    this.#tiles.set(key, tile);
    this.#activeTiles.add(tile);
    return tile;
  }

  #findLoadedTile(x, y, shrink) {
    if (shrink > this.#maxShrink) return null;
    const tile = this.#tiles.get(getTileKey(x, y, shrink));
    return tile?.isLoaded ? tile : this.#findLoadedTile(x, y, shrink * 2);
  }

  #requestTile(left, top, shrink) {
    const span = TILE_SIZE * shrink;
    const square = { left, top, right: left + span, bottom: top + span };
    const tile = new Tile(intersectBoxes(square, getBounds(this.state)), shrink);
    const isEdited = this.#editedBoxes.some((box) => intersectBoxes(box, square));
    tile.loadBitmaps(this.state, isEdited).then(
      () => this.listener.onChange(),
      (error) => this.#handleTileError(tile, error),
    );
    return tile;
  }

  #handleTileError(tile, error) {
    this.#evictTile(tile);
    // An edit changed the version during the request, so the next frame requests the tile again.
    if (error.status === 409) setTimeout(() => this.listener.onChange(), STALE_RETRY_DELAY_MS);
    else this.listener.onError(error);
  }

  #evictTile(tile) {
    const key = getTileKey(tile.box.left, tile.box.top, tile.shrink);
    if (this.#tiles.get(key) === tile) this.#tiles.delete(key);
    this.#activeTiles.delete(tile);
  }
}

/** The downsampling factor at which one tile covers the whole image. */
function getMaxShrink({ width, height }) {
  return 2 ** Math.ceil(Math.log2(Math.max(width / TILE_SIZE, height / TILE_SIZE, 1)));
}

async function fetchRootTile(state) {
  const tile = new Tile(getBounds(state), getMaxShrink(state));
  await tile.loadBitmaps(state, true);
  return tile;
}

function getTileKey(x, y, shrink) {
  const span = TILE_SIZE * shrink;
  return [shrink, Math.floor(x / span), Math.floor(y / span)].join();
}
