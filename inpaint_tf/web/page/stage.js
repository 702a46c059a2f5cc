// Renders an edit session: the image over a checkerboard, the stroke overlay and the cursor.

import { getBounds, intersectBoxes, toRect } from "./boxes.js";
import { appendPoint, createStroke, drawStroke, isInsideImage } from "./strokes.js";
import { Viewport } from "./viewport.js";

const CHECKER_SIZE = 8; // CSS pixels
const MIN_POINT_SPACING = 2; // CSS pixels
const MAX_SMOOTHED_ZOOM = 3;

export class Stage {
  #imageLayer;
  #overlayLayer;
  #cursor;
  #checkerboard;
  #onChange;
  #activeStroke = null;
  #session = null;
  tool = "brush";
  brushSize = 40; // in CSS pixels, so that it covers fewer image pixels at a higher zoom
  isPanning = false; // whether the hand tool temporarily overrides `tool`
  isOriginalVisible = false;

  constructor(element, onChange) {
    this.element = element;
    this.viewport = new Viewport(onChange);
    this.#onChange = onChange;
    this.#cursor = element.querySelector("#cursor");
    this.#imageLayer = element.querySelector("#image").getContext("2d");
    this.#overlayLayer = element.querySelector("#overlay").getContext("2d");
    this.#checkerboard = this.#imageLayer.createPattern(createCheckerboardTile(), "repeat");
    new ResizeObserver(onChange).observe(element);
  }

  get activeTool() {
    return this.isPanning ? "hand" : this.tool;
  }

  get isPainting() {
    return Boolean(this.#activeStroke);
  }

  showSession(session) {
    this.#session = session;
    this.#activeStroke = null;
    this.viewport.fitImage(session.state);
  }

  updateSettings(settings) {
    Object.assign(this, settings);
    this.#onChange();
  }

  /** Shows the cursor at a stage `point`, or hides it if `point` is null. */
  moveCursor(point) {
    this.#cursor.hidden = !point;
    if (point) Object.assign(this.#cursor.style, { left: `${point[0]}px`, top: `${point[1]}px` });
  }

  beginStroke(point) {
    if (this.activeTool === "hand") return;
    const size = this.brushSize / this.viewport.scale;
    this.#activeStroke = createStroke(this.tool, size, this.#toStrokePoint(point));
    this.#onChange();
  }

  extendStroke(point) {
    if (!this.#activeStroke) return;
    const minSpacing = MIN_POINT_SPACING / this.viewport.scale;
    appendPoint(this.#activeStroke, this.#toStrokePoint(point), minSpacing);
    this.#onChange();
  }

  endStroke() {
    const stroke = this.#activeStroke;
    if (stroke?.tool === "select") this.#session.toggleObject(stroke.points[0]);
    else if (stroke && isInsideImage(stroke, this.#session.state)) this.#session.addStroke(stroke);
    this.cancelStroke();
  }

  cancelStroke() {
    this.#activeStroke = null;
    this.#onChange();
  }

  drawLayers() {
    const { element, viewport } = this;
    this.#resizeLayers();
    if (!viewport.hasImageSize(this.#session.state)) viewport.fitImage(this.#session.state);
    element.dataset.tool = this.activeTool;
    element.style.setProperty("--brush-size", `${this.brushSize}px`);
    element.classList.toggle("comparing", this.isOriginalVisible);
    const imageBox = viewport.toCanvasBox(getBounds(this.#session.state));
    this.#drawImage(this.#imageLayer, imageBox);
    this.#drawOverlay(this.#overlayLayer, imageBox);
    element.toggleAttribute("data-loaded", this.#session.image.isLoaded);
  }

  #toStrokePoint(stagePoint) {
    const { origin } = this.#session.state;
    return this.viewport.toImagePoint(stagePoint).map((value, axis) => value - origin[axis]);
  }

  #resizeLayers() {
    const size = [this.element.clientWidth, this.element.clientHeight];
    this.viewport.setSize(size);
    const [width, height] = size.map((length) => Math.round(length * devicePixelRatio));
    for (const { canvas } of [this.#imageLayer, this.#overlayLayer]) {
      if (canvas.width !== width) canvas.width = width;
      if (canvas.height !== height) canvas.height = height;
    }
  }

  #drawImage(context, imageBox) {
    context.reset();
    context.fillStyle = this.#checkerboard;
    context.fillRect(...toRect(intersectBoxes(imageBox, getBounds(context.canvas)) ?? imageBox));
    context.imageSmoothingEnabled = this.viewport.zoom < MAX_SMOOTHED_ZOOM;
    this.#session.image.drawTiles(context, this.viewport, this.isOriginalVisible);
  }

  #drawOverlay(context, imageBox) {
    const { zoom } = this.viewport;
    context.reset();
    context.rect(...toRect(imageBox));
    context.clip();
    context.setTransform(zoom, 0, 0, zoom, imageBox.left, imageBox.top);
    context.translate(...this.#session.state.origin);
    for (const stroke of this.#session.strokes) drawStroke(context, stroke);
    if (this.#activeStroke) drawStroke(context, this.#activeStroke);
  }
}

function createCheckerboardTile() {
  const size = Math.round(CHECKER_SIZE * devicePixelRatio);
  const context = new OffscreenCanvas(2 * size, 2 * size).getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, 2 * size, 2 * size);
  context.fillStyle = "#ccc";
  context.fillRect(0, 0, size, size);
  context.fillRect(size, size, size, size);
  return context.canvas;
}
