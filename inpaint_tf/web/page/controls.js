// Writes the editor's state to the page's buttons and labels.

export const getElement = (id) => document.getElementById(id);

export function updateControls(images, stage) {
  const session = images.currentSession;
  document.body.classList.toggle("empty", !session);
  const isPreparingTool = stage.tool === "select" && session?.isPreparingSelection;
  const isBusy = images.isOpening || session?.isBusy || isPreparingTool;
  document.querySelector("main").ariaBusy = Boolean(isBusy);
  getElement("download").disabled = !session;
  updateTitle(session?.state);
  updateStepper("image", session ? images.position : {}, "");
  updateStepper("attempt", session?.attemptPosition ?? {}, "Try ");
  if (!session) return;

  updateFormats(getElement("format"), session.state.formats);
  updateLosses(getElement("losses"), session.state.losses[getElement("format").value]);
  // An `aria-disabled` button still queues its action, which a pending one may make possible.
  const enabledById = {
    undo: session.canUndo,
    redo: session.canRedo,
    original: session.isModified,
    clear: session.strokes.length,
    retry: session.canRetry,
    fill: session.canInpaint,
    "save-layer": session.isModified,
  };
  for (const [id, isEnabled] of Object.entries(enabledById)) {
    getElement(id).ariaDisabled = !isEnabled;
  }
  for (const button of getElement("tools").children) button.ariaPressed = button.id === stage.tool;
  getElement("original").ariaPressed = stage.isOriginalVisible;
  getElement("zoom-actual").textContent = `${Math.round(100 * stage.viewport.zoom)}%`;
}

function updateTitle(state) {
  const title = state ? `${state.name} – Inpaint` : "Inpaint";
  if (document.title !== title) document.title = title;
  getElement("name").textContent = state?.name ?? "Inpaint";
  getElement("details").textContent = state ? `${state.width} × ${state.height}` : "";
}

function updateStepper(name, { index = 0, count = 0 }, prefix) {
  getElement(`${name}s`).hidden = count < 2;
  getElement(`${name}-index`).textContent = `${prefix}${index + 1} of ${count}`;
  getElement(`previous-${name}`).ariaDisabled = index === 0;
  getElement(`next-${name}`).ariaDisabled = index === count - 1;
}

function updateLosses(label, losses) {
  const text = losses.length ? `This file will lack the photo's ${losses.join(" and ")}.` : "";
  if (label.textContent !== text) label.textContent = text; // a screen reader repeats each write
  label.hidden = !text;
}

/** The user's choice is kept for as long as the list is the same. */
function updateFormats(select, formats) {
  const suffixes = [...select.options].map((option) => option.value);
  if (suffixes.join() === Object.keys(formats).join()) return;
  const options = Object.entries(formats).map(([suffix, label]) => new Option(label, suffix));
  select.replaceChildren(...options);
}
