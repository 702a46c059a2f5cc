// One image's strokes and undo history. Its actions run one at a time, in the order of the calls.
//
// A draft is the strokes on the screen: {strokes, hasMask, wasInpainted, attempts}.
// An attempt is the {seed, strokes} of one inpainting of a mask.
// A step is {draftBefore, draftAfter}. If it changed the image, it also has its `request`, the
// `attempts` of its mask, and its own `attemptIndex` in them.

import { ActionQueue } from "./action_queue.js";
import * as api from "./api.js";
import { getBounds } from "./boxes.js";
import { addsToMask, getAvoidStrokes, hasMaskPixels, isPointMasked } from "./strokes.js";
import { TiledImage } from "./tiled_image.js";

export class EditSession {
  #file;
  #listener;
  #queue;
  #draft;
  #queuedStrokes = [];
  #undoStack = [];
  #redoStack = [];
  #savedStep;
  isPreparingSelection = false;

  /**
   * `listener` has `onChange()`, `onStatus(text)`, `onError(error, session)`, and
   * `onUnfilledDownload(downloadAnyway)`, which replaces a download while a mask is pending.
   */
  static async openFile(file, listener) {
    const state = await api.openImage(file);
    // A picked File refers to the disk, where it may be overwritten before `restoreImage`.
    return new EditSession(new File([await file.arrayBuffer()], file.name), state, listener);
  }

  constructor(file, state, listener) {
    this.#file = file;
    this.#listener = { ...listener, onError: (error) => listener.onError(error, this) };
    this.#queue = new ActionQueue(this.#listener);
    this.image = new TiledImage(state, this.#listener);
    this.#draft = this.#createDraft([]);
  }

  get state() {
    return this.image.state;
  }

  get strokes() {
    return [...this.#draft.strokes, ...this.#queuedStrokes];
  }

  get isBusy() {
    return this.#queue.isBusy;
  }

  get isModified() {
    return Boolean(this.#lastImageStep);
  }

  get hasUnsavedChanges() {
    const isImageUnsaved = this.isModified && this.#lastImageStep !== this.#savedStep;
    const isAvoidUnused = !this.isModified && getAvoidStrokes(this.#draft.strokes).length > 0;
    return this.isBusy || isImageUnsaved || this.#draft.hasMask || isAvoidUnused;
  }

  get canInpaint() {
    return this.#draft.hasMask || this.#queuedStrokes.some(addsToMask);
  }

  get canRetry() {
    return this.#isInpaintingUndone || this.isModified;
  }

  get canUndo() {
    const step = this.#undoStack.at(-1);
    return Boolean(step) && (!step.request || this.state.can_undo);
  }

  get canRedo() {
    return this.#redoStack.length > 0;
  }

  /** Which attempt of the last inpainted mask is displayed: {index, count}. */
  get attemptPosition() {
    const step = this.#isInpaintingUndone ? null : this.#lastImageStep;
    return { index: step?.attemptIndex ?? 0, count: step?.attempts.length ?? 0 };
  }

  get #lastImageStep() {
    return this.#undoStack.findLast((step) => step.request);
  }

  get #isInpaintingUndone() {
    return this.#draft.wasInpainted && this.#draft.hasMask;
  }

  addStroke(stroke) {
    this.#queuedStrokes.push(stroke);
    this.#queue.enqueueAction(() => this.#appendStroke(this.#queuedStrokes.shift()));
  }

  /** Has the server encode the image. It is not queued, so other tools work in the meantime. */
  async prepareSelection() {
    if (this.isPreparingSelection) return;
    this.isPreparingSelection = true;
    this.#listener.onChange();
    await api.prepareSelection(this.state).catch((error) => this.#listener.onError(error));
    this.isPreparingSelection = false;
    this.#listener.onChange();
  }

  /** Adds the object at `point` to the mask, or subtracts it if `point` is already masked. */
  toggleObject(point) {
    this.#queue.enqueueAction(async () => {
      const { origin, width, height } = this.state;
      const [x, y] = point.map((value, axis) => value + origin[axis]);
      if (x < 0 || y < 0 || x >= width || y >= height) return;
      const subtract = isPointMasked(this.#draft.strokes, point);
      await this.#appendStroke(await api.selectObject(this.state, point, subtract));
      this.#listener.onStatus(subtract ? "Deselected." : "Selected.");
    });
  }

  importMask(file) {
    this.#queue.enqueueAction(async () => {
      await this.#appendStroke(await api.importMask(this.state, file));
      this.#listener.onStatus("Opened the mask.");
    });
  }

  clearStrokes() {
    this.#queue.enqueueAction(async () => {
      if (this.#draft.strokes.length) await this.#applyStep({ draftAfter: this.#createDraft([]) });
    });
  }

  inpaintStrokes() {
    this.#enqueueInpainting(() => this.#inpaintDraft());
  }

  /** Inpaints with a new seed: the strokes of an undone fill, or else the last inpainted mask. */
  retryInpainting() {
    this.#enqueueInpainting(async () => {
      if (this.#isInpaintingUndone) await this.#inpaintDraft();
      else if (this.isModified) await this.#applyAttempt("retry", this.#lastImageStep.attempts);
    });
  }

  /** Displays the attempt that is `offset` after the current one. */
  stepAttempt(offset) {
    this.#enqueueInpainting(async () => {
      const { index, count } = this.attemptPosition;
      if (index + offset < 0 || index + offset >= count) return;
      await this.#applyAttempt("retry", this.#lastImageStep.attempts, { index: index + offset });
    });
  }

  /** `margins` is [left, top, right, bottom], in pixels. */
  extendCanvas(margins) {
    this.#enqueueInpainting(() => this.#applyAttempt("extend", [], { fields: { margins } }));
  }

  cancelQueuedInpainting() {
    this.#queue.cancelWaitingActions();
  }

  undoStep() {
    this.#queue.enqueueAction(async () => {
      if (!this.canUndo) return;
      if (this.#undoStack.at(-1).request) await this.#sendEdit("undo");
      this.#redoStack.push(this.#undoStack.pop());
      this.#draft = this.#redoStack.at(-1).draftBefore;
      this.#listener.onStatus("Undone.");
    });
  }

  redoStep() {
    this.#queue.enqueueAction(async () => {
      if (!this.canRedo) return;
      const { request, draftAfter } = this.#redoStack.at(-1);
      // After `restoreImage`, the server does not have the undone steps.
      if (request) await this.#sendEdit(...(this.state.can_redo ? ["redo"] : request));
      this.#undoStack.push(this.#redoStack.pop());
      this.#draft = draftAfter;
      this.#listener.onStatus("Redone.");
    });
  }

  /** Calls `saveBlob` with the image encoded in `format`. */
  downloadImage(format, saveBlob) {
    this.#enqueueDownload(async () => {
      saveBlob(await api.fetchImage(this.state, format));
      this.#savedStep = this.#lastImageStep;
    });
  }

  downloadLayer(saveBlob) {
    this.#enqueueDownload(async () => {
      if (this.isModified) saveBlob(await api.fetchLayer(this.state));
    });
  }

  downloadMask(saveBlob) {
    this.#queue.enqueueAction(async () => {
      saveBlob(await api.fetchMask(this.state, this.#draft.strokes));
    });
  }

  /** Uploads the file again to a server that has lost it, and replays every request. */
  restoreImage() {
    this.#queue.enqueueAction(async () => {
      let state = await api.openImage(this.#file);
      for (const { request } of this.#undoStack) {
        if (request) state = await api.applyEdit(state, ...request);
      }
      api.closeImage(this.state);
      await this.image.updateState(state, getBounds(state));
      this.#listener.onStatus("Restored.");
    });
  }

  /** The running action still finishes, but no longer reports its status or errors. */
  close() {
    Object.assign(this.#listener, { onStatus() {}, onError() {} });
    this.cancelQueuedInpainting();
    this.#queue.enqueueAction(() => api.closeImage(this.state));
  }

  #enqueueInpainting(action) {
    this.#queue.enqueueAction(action, { isCancelable: true });
  }

  #enqueueDownload(download) {
    this.#queue.enqueueAction(() => {
      if (!this.#draft.hasMask) return download();
      this.#listener.onUnfilledDownload(() => this.#queue.enqueueAction(download));
    });
  }

  #createDraft(strokes, wasInpainted = false) {
    return { strokes, hasMask: hasMaskPixels(strokes, this.state), wasInpainted, attempts: [] };
  }

  #appendStroke(stroke) {
    const strokes = [...this.#draft.strokes, stroke];
    return this.#applyStep({ draftAfter: this.#createDraft(strokes, this.#isInpaintingUndone) });
  }

  async #inpaintDraft() {
    const draft = this.#draft;
    if (!draft.hasMask) return;
    const draftAfter = this.#createDraft(getAvoidStrokes(draft.strokes));
    await this.#applyAttempt("fill", draft.attempts, { draftAfter });
    draft.wasInpainted = true;
  }

  /** Requests `attempts[index]`, which by default is a new attempt with the next seed. */
  async #applyAttempt(route, attempts, { index = attempts.length, fields, draftAfter } = {}) {
    const attempt = attempts[index] ?? { seed: index, strokes: this.#draft.strokes };
    const request = [route, { ...attempt, ...fields }];
    draftAfter ??= this.#draft;
    await this.#applyStep({ request, attempts, attemptIndex: index, draftAfter });
    attempts[index] = attempt;
    this.#listener.onStatus(`Filled: try ${index + 1} of ${attempts.length}.`);
  }

  async #applyStep(step) {
    if (step.request) await this.#sendEdit(...step.request);
    this.#undoStack.push({ ...step, draftBefore: this.#draft });
    this.#redoStack = [];
    this.#draft = step.draftAfter;
  }

  async #sendEdit(route, body) {
    const state = await api.applyEdit(this.state, route, body);
    await this.image.updateState(state, state.changed);
  }
}
