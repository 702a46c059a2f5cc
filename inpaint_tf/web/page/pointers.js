// Mouse, pen and touch input: one pointer paints, two pan and zoom, and the wheel zooms.

const WHEEL_ZOOM_RATE = 0.002;
const PINCH_ZOOM_RATE = 0.01; // browsers report a touchpad pinch as a wheel event with Ctrl
const MAX_LOG_ZOOM_STEP = 0.5;

export function addPointerListeners(stage) {
  const { element, viewport } = stage;
  const activePointers = new Map(); // the last stage point of each pressed pointer, by id
  let gesture = null; // "paint", "pan", or null for a press that only closes a menu

  function getStagePoint(event) {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  function moveViewport(pointerId, point) {
    const before = measureGesture([...activePointers.values()]);
    const after = measureGesture([...activePointers.set(pointerId, point).values()]);
    viewport.panBy(after.midpoint.map((value, axis) => value - before.midpoint[axis]));
    if (before.distance && after.distance) {
      viewport.zoomBy(after.distance / before.distance, after.midpoint);
    }
  }

  function releasePointer(event) {
    if (!activePointers.delete(event.pointerId)) return;
    if (gesture !== "paint") return;
    if (event.type === "pointerup") stage.endStroke();
    else stage.cancelStroke();
  }

  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    activePointers.set(event.pointerId, getStagePoint(event));
    const canPaint = activePointers.size === 1 && event.button === 0 && stage.activeTool !== "hand";
    gesture = document.querySelector(":popover-open") ? null : canPaint ? "paint" : "pan";
    if (gesture === "paint") stage.beginStroke(getStagePoint(event));
    else stage.cancelStroke();
  });

  element.addEventListener("pointermove", (event) => {
    const point = getStagePoint(event);
    stage.moveCursor(activePointers.size > 1 ? null : point);
    if (!activePointers.has(event.pointerId)) return;
    if (gesture === "pan") return moveViewport(event.pointerId, point);
    activePointers.set(event.pointerId, point);
    // Coalesced events keep a fast curve smooth. The list may be empty.
    for (const moveEvent of [...(event.getCoalescedEvents?.() ?? []), event]) {
      stage.extendStroke(getStagePoint(moveEvent));
    }
  });

  element.addEventListener("pointerup", releasePointer);
  element.addEventListener("pointercancel", releasePointer);
  element.addEventListener("pointerleave", () => stage.moveCursor(null));
  element.addEventListener("contextmenu", (event) => event.preventDefault());

  element.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const step = -event.deltaY * (event.ctrlKey ? PINCH_ZOOM_RATE : WHEEL_ZOOM_RATE);
      const factor = Math.exp(Math.sign(step) * Math.min(Math.abs(step), MAX_LOG_ZOOM_STEP));
      viewport.zoomBy(factor, getStagePoint(event));
    },
    { passive: false },
  );
}

function measureGesture([first, second = first]) {
  return {
    midpoint: first.map((value, axis) => (value + second[axis]) / 2),
    distance: Math.hypot(first[0] - second[0], first[1] - second[1]),
  };
}
