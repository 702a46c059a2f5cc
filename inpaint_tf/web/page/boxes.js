// A box is {left, top, right, bottom} in pixels, where `right` and `bottom` are exclusive.

export const getBounds = ({ width, height }) => ({ left: 0, top: 0, right: width, bottom: height });

/** Returns the intersection of two boxes, or null if it is empty. */
export function intersectBoxes(first, second) {
  const left = Math.max(first.left, second.left);
  const top = Math.max(first.top, second.top);
  const right = Math.min(first.right, second.right);
  const bottom = Math.min(first.bottom, second.bottom);
  return left < right && top < bottom ? { left, top, right, bottom } : null;
}

/** Returns the smallest box that contains `box` and whose edges are multiples of `spacing`. */
export function alignToGrid(box, spacing) {
  return {
    left: Math.floor(box.left / spacing) * spacing,
    top: Math.floor(box.top / spacing) * spacing,
    right: Math.ceil(box.right / spacing) * spacing,
    bottom: Math.ceil(box.bottom / spacing) * spacing,
  };
}

/** Returns [x, y, width, height], the argument order of the canvas API. */
export const toRect = ({ left, top, right, bottom }) => [left, top, right - left, bottom - top];
