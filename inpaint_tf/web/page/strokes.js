// A stroke has the server's schema: {tool, size, points}. Points are in image pixels, relative to
// the opened image's top left corner, so extending the canvas does not change them.

import { intersectBoxes, toRect } from "./boxes.js";

const MASK_COLOR = "#ff2d6b";
const AVOID_COLOR = "#00c2ff";
const BRUSH_TOOLS = ["brush", "eraser", "avoid"];
const ERASERS = ["eraser", "span_eraser"];
const SPAN_TOOLS = ["spans", "span_eraser"];
const MAX_HIT_TEST_SIZE = 1024;
const MAX_SIZE = 10_000;
const MIN_POINT_COUNTS = { box: 2, lasso: 3 };
const POINTS_PER_BRUSH_WIDTH = 16;

const spanPaths = new WeakMap(); // a Path2D for each run-length encoded stroke

export const addsToMask = ({ tool }) => tool !== "avoid" && !ERASERS.includes(tool);
const roundPoint = (point) => point.map((value) => Math.round(value * 10) / 10);

export function createStroke(tool, size, point) {
  size = BRUSH_TOOLS.includes(tool) ? Math.min(Math.max(Math.round(size), 1), MAX_SIZE) : 1;
  return { tool, size, points: [roundPoint(point)] };
}

/** Ends `stroke` at `point`. It replaces the last point while the last segment is short. */
export function appendPoint({ tool, size, points }, point, minSpacing) {
  point = roundPoint(point);
  if (tool === "select" || point.every((value, axis) => value === points.at(-1)[axis])) return;
  if (points.length > 1) {
    const [[x1, y1], [x2, y2]] = points.slice(-2);
    const spacing = Math.max(minSpacing, size / POINTS_PER_BRUSH_WIDTH);
    if (tool === "box" || Math.hypot(x2 - x1, y2 - y1) < spacing) points.pop();
  }
  points.push(point);
}

/** The strokes that remain after inpainting: the avoid strokes, and the erasers over them. */
export function getAvoidStrokes(strokes) {
  const firstIndex = strokes.findIndex(({ tool }) => tool === "avoid");
  return firstIndex < 0 ? [] : strokes.slice(firstIndex).filter((stroke) => !addsToMask(stroke));
}

/** Whether `stroke` covers any pixel of the image. A click counts only at its center. */
export function isInsideImage({ tool, size, points }, state) {
  if (points.length < (MIN_POINT_COUNTS[tool] ?? 1)) return false;
  const shape = tool in MIN_POINT_COUNTS ? tool : "brush";
  return hasMaskPixels([{ tool: shape, size: points.length > 1 ? size : 1, points }], state);
}

/** Whether `strokes` mask the pixel at `point`. */
export function isPointMasked(strokes, [x, y]) {
  return hasMaskPixels(strokes, { width: 1, height: 1, origin: [-x, -y] });
}

/** Whether `strokes` leave any pixel of the image to inpaint. */
export function hasMaskPixels(strokes, { width, height, origin: [x, y] }) {
  const imageBox = { left: -x, top: -y, right: width - x, bottom: height - y };
  const box = intersectBoxes(computeBoundingBox(strokes.filter(addsToMask)), imageBox);
  if (!box) return false;
  const [left, top, ...size] = toRect(box);
  const scale = Math.min(1, MAX_HIT_TEST_SIZE / Math.max(...size));
  const canvas = new OffscreenCanvas(...size.map((length) => Math.ceil(length * scale)));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.setTransform(scale, 0, 0, scale, -left * scale, -top * scale);
  for (const stroke of strokes) {
    // A wider eraser also removes the antialiased edge of a stroke that it covers exactly.
    if (addsToMask(stroke)) drawShape(context, stroke, "source-over");
    else drawShape(context, stroke, "destination-out", 3 / scale);
  }
  const { data } = context.getImageData(0, 0, canvas.width, canvas.height);
  return new Uint32Array(data.buffer).some(Boolean);
}

/** `context` must be transformed to the strokes' coordinates. */
export function drawStroke(context, stroke) {
  context.fillStyle = context.strokeStyle = stroke.tool === "avoid" ? AVOID_COLOR : MASK_COLOR;
  drawShape(context, stroke, ERASERS.includes(stroke.tool) ? "destination-out" : "source-over");
}

function drawShape(context, stroke, compositeOperation, extraWidth = 0) {
  const { tool, size, points } = stroke;
  const isSpans = SPAN_TOOLS.includes(tool);
  if (isSpans && !spanPaths.has(stroke)) spanPaths.set(stroke, createSpanPath(points));
  const path = isSpans ? spanPaths.get(stroke) : createPath(stroke);
  const lineWidth = extraWidth + (isSpans || tool === "box" ? 0 : size);
  context.globalCompositeOperation = compositeOperation;
  context.lineCap = context.lineJoin = "round";
  context.lineWidth = lineWidth;
  if (isSpans || tool in MIN_POINT_COUNTS) context.fill(path, "nonzero");
  if (lineWidth) context.stroke(path);
}

function createPath({ tool, points }) {
  const path = new Path2D();
  if (tool === "box") {
    const corners = [points[0], points.at(-1)].map((point) => point.map(Math.round));
    const [[left, top], [right, bottom]] = corners;
    path.rect(left, top, right - left, bottom - top);
    return path;
  }
  // The offset gives a single point a length, because a canvas skips zero-length lines.
  path.moveTo(points[0][0] + 0.01, points[0][1]);
  for (const point of points) path.lineTo(...point);
  return path;
}

function createSpanPath(points) {
  const path = new Path2D();
  for (let index = 0; index < points.length; index += 2) {
    const [[left, row], [right]] = [points[index], points[index + 1]];
    path.rect(left, row, right - left, 1);
  }
  return path;
}

function computeBoundingBox(strokes) {
  const box = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  for (const { size, points } of strokes) {
    for (const [x, y] of points) {
      box.left = Math.min(box.left, x - size);
      box.top = Math.min(box.top, y - size);
      box.right = Math.max(box.right, x + size);
      box.bottom = Math.max(box.bottom, y + size);
    }
  }
  return box;
}
