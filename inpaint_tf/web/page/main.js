// The entry point: binds the page's controls to the current edit session.

import * as api from "./api.js";
import { getElement, updateControls } from "./controls.js";
import { addFileListeners, addPickerListener, createDownloader } from "./files.js";
import { ImageList } from "./image_list.js";
import { addKeyboardListeners } from "./keyboard.js";
import { announceStatus, hideNotification, showHint, showNotification } from "./notifications.js";
import { addPointerListeners } from "./pointers.js";
import { Stage } from "./stage.js";

const ZOOM_FACTOR = Math.SQRT2;
const MIN_HOLD_DURATION_MS = 250;
const TOOL_HINTS = {
  select: "Click an object to select it. Click a selected part to deselect it.",
  avoid: "Paint over what must not be copied, then fill or try again.",
};

const stage = new Stage(getElement("stage"), requestRender);
const images = new ImageList({
  onChange: requestRender,
  onStatus: announceStatus,
  onError: showError,
  onSelect: showSession,
  onUnfilledDownload: showUnfilledNotification,
});
const hintedTools = new Set();
let frameRequestId = null;

function requestRender() {
  updateControls(images, stage);
  frameRequestId ??= requestAnimationFrame(() => {
    frameRequestId = null;
    if (images.currentSession) stage.drawLayers();
  });
}

function showError(error, session) {
  const isInBackground = session && session !== images.currentSession;
  const text = isInBackground ? `${session.state.name}: ${error.message}` : error.message;
  const action = { label: "Restore", callback: () => session.restoreImage() };
  showNotification(text, session && error.isOutOfSync && action);
}

function showUnfilledNotification(downloadAnyway) {
  const action = { label: "Download anyway", callback: downloadAnyway };
  showNotification("The painted area is not filled yet.", action);
}

function showSession(session) {
  if (!session) return;
  stage.showSession(session);
  stage.element.focus();
  if (stage.tool === "select") session.prepareSelection();
  announceStatus(`Opened ${session.state.name}.`);
}

function chooseTool(tool) {
  stage.updateSettings({ tool });
  if (!images.currentSession) return;
  if (tool in TOOL_HINTS && !hintedTools.has(tool)) showHint(TOOL_HINTS[tool]);
  hintedTools.add(tool);
  if (tool === "select") images.currentSession.prepareSelection();
}

function openFiles(files) {
  hideNotification();
  images.addFiles(files);
}

function closeImage({ hasUnsavedChanges, state }) {
  if (!hasUnsavedChanges || confirm(`Discard the unsaved changes in ${state.name}?`)) {
    images.closeCurrentImage();
  }
}

function downloadImage(session) {
  const format = getElement("format").value;
  session.downloadImage(format, createDownloader(session.state, `-filled.${format}`));
}

function addButtonListeners() {
  const actionsById = {
    undo: (session) => session.undoStep(),
    redo: (session) => session.redoStep(),
    clear: (session) => session.clearStrokes(),
    retry: (session) => session.retryInpainting(),
    fill: (session) => session.inpaintStrokes(),
    "previous-attempt": (session) => session.stepAttempt(-1),
    "next-attempt": (session) => session.stepAttempt(1),
    "previous-image": () => images.stepImage(-1),
    "next-image": () => images.stepImage(1),
    "close-image": closeImage,
    "open-mask": () => getElement("mask-file").click(),
    "zoom-in": () => stage.viewport.zoomBy(ZOOM_FACTOR),
    "zoom-out": () => stage.viewport.zoomBy(1 / ZOOM_FACTOR),
    "zoom-actual": () => stage.viewport.zoomBy(1 / stage.viewport.zoom),
    "zoom-fit": () => stage.viewport.fitImage(),
    "save-image": downloadImage,
    "save-mask": (session) => session.downloadMask(createDownloader(session.state, "_mask.png")),
    "save-layer": (session) => session.downloadLayer(createDownloader(session.state, "-layer.png")),
  };
  for (const [id, action] of Object.entries(actionsById)) {
    getElement(id).onclick = ({ currentTarget }) => {
      if (!images.currentSession) return;
      hideNotification();
      currentTarget.closest("[popover]")?.hidePopover();
      action(images.currentSession);
    };
  }
  getElement("open").onclick = getElement("choose").onclick = () => getElement("file").click();
  getElement("format").onchange = requestRender;
  for (const button of getElement("tools").children) {
    button.onclick = () => chooseTool(button.id);
  }
}

function addExtendFormListener(form) {
  form.onsubmit = (event) => {
    event.preventDefault();
    const margins = ["left", "top", "right", "bottom"].map((name) => Number(form[name].value));
    hideNotification();
    form.closest("[popover]").hidePopover();
    stage.element.focus();
    images.currentSession.extendCanvas(margins);
  };
}

function addOriginalButtonListeners(button) {
  let pressTime;
  const showOriginal = (isOriginalVisible) => stage.updateSettings({ isOriginalVisible });
  button.onpointerdown = ({ timeStamp }) => {
    pressTime = timeStamp;
    showOriginal(true);
  };
  button.onclick = ({ timeStamp }) => {
    const isShortPress = timeStamp - pressTime < MIN_HOLD_DURATION_MS;
    if (isShortPress) showHint("Hold the button down to see the original.");
  };
  button.onkeydown = ({ key }) => showOriginal(key === " " || key === "Enter");
  for (const type of ["pointerup", "pointerleave", "pointercancel", "keyup", "blur"]) {
    button.addEventListener(type, () => showOriginal(false));
  }
  button.oncontextmenu = (event) => event.preventDefault(); // a long press would open it
}

function addSizeSliderListeners(slider) {
  slider.oninput = () => {
    stage.updateSettings({ brushSize: slider.valueAsNumber });
    if (!stage.element.matches(":hover")) stage.moveCursor(stage.viewport.center);
  };
  slider.onpointerup = slider.onblur = () => stage.moveCursor(null);
}

addButtonListeners();
addExtendFormListener(getElement("extend"));
addOriginalButtonListeners(getElement("original"));
addSizeSliderListeners(getElement("size"));
addKeyboardListeners(stage, getElement("size"), () => {
  images.currentSession?.cancelQueuedInpainting();
});
addPointerListeners(stage);
addFileListeners(getElement("file"), openFiles);
addPickerListener(getElement("mask-file"), ([file]) => images.currentSession.importMask(file));
addEventListener("beforeunload", (event) => {
  if (images.sessions.some((session) => session.hasUnsavedChanges)) event.preventDefault();
});
addEventListener("pagehide", (event) => {
  if (!event.persisted) for (const { state } of images.sessions) api.closeImage(state);
});
requestRender();
