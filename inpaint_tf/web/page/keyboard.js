// Keyboard shortcuts. A button's shortcuts are declared only in its `aria-keyshortcuts`.

const ARROW_STEP = 12; // CSS pixels
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const PUNCTUATION_BY_CODE = { BracketLeft: "[", BracketRight: "]", Comma: ",", Period: "." };

/** `cancelActions` is called for an Escape that has no stroke to cancel and no menu to close. */
export function addKeyboardListeners(stage, sizeSlider, cancelActions) {
  const shortcuts = createShortcuts(stage, sizeSlider);
  let isKeyboardStroke = false;

  /** Pans the image under a centered cursor, which paints while Shift is down. */
  function moveByArrow({ key, shiftKey }) {
    const { viewport } = stage;
    if (shiftKey && !stage.isPainting) {
      stage.beginStroke(viewport.center);
      isKeyboardStroke = true;
    }
    viewport.panBy(ARROWS[key].map((sign) => sign * ARROW_STEP));
    stage.moveCursor(viewport.center);
    if (isKeyboardStroke) stage.extendStroke(viewport.center);
  }

  function findShortcut(event) {
    if (!(event.key in ARROWS)) return shortcuts.get(getShortcutName(event));
    const canPan = !event.altKey && !event.metaKey && stage.element.checkVisibility();
    return canPan && { action: moveByArrow, isRepeatable: true };
  }

  addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      if (stage.isPainting) stage.cancelStroke();
      else if (!document.querySelector(":popover-open")) cancelActions();
    }
    const shortcut = !isHandledByControl(event) && findShortcut(event);
    if (!shortcut) return;
    event.preventDefault();
    if (!event.repeat || shortcut.isRepeatable) shortcut.action(event);
  });

  addEventListener("keyup", (event) => {
    const name = getKeyName(event);
    if (name === "O") stage.updateSettings({ isOriginalVisible: false });
    if (name === " ") stage.updateSettings({ isPanning: false });
    if (name === "SHIFT" && isKeyboardStroke) {
      isKeyboardStroke = false;
      stage.endStroke();
    }
  });
  addEventListener("blur", () => {
    stage.updateSettings({ isOriginalVisible: false, isPanning: false });
  });

  // Otherwise, Enter and Space would activate the last clicked button again.
  addEventListener("click", ({ detail, target }) => {
    if (detail && target.closest("button:not([popovertarget])")) stage.element.focus();
  });
}

/** Returns a Map of {action, isRepeatable}, by the names that `getShortcutName` returns. */
function createShortcuts(stage, sizeSlider) {
  const shortcuts = new Map();
  for (const button of document.querySelectorAll("[aria-keyshortcuts]")) {
    const keys = button.getAttribute("aria-keyshortcuts").split(" ");
    const shortcut = { action: () => button.click(), isRepeatable: "repeatable" in button.dataset };
    for (const key of keys) shortcuts.set(key.toUpperCase(), shortcut);
    button.title = `${button.getAttribute("aria-label")} (${keys[0].replace("Control", "Ctrl")})`;
  }
  return shortcuts
    .set("O", { action: () => stage.updateSettings({ isOriginalVisible: true }) })
    .set(" ", { action: () => stage.updateSettings({ isPanning: true }) })
    .set("[", { action: () => stepSlider(sizeSlider, -1), isRepeatable: true })
    .set("]", { action: () => stepSlider(sizeSlider, 1), isRepeatable: true });
}

/** A key that types a non-ASCII character is named by its position on the US layout. */
function getKeyName({ key, code }) {
  if (/^\p{ASCII}+$/u.test(key)) return key === "+" ? "PLUS" : key.toUpperCase();
  return PUNCTUATION_BY_CODE[code] ?? code.match(/^(?:Key|Digit)(.)$/)?.[1];
}

function getShortcutName(event) {
  const name = getKeyName(event);
  if (!event.ctrlKey && !event.metaKey) return name;
  // Some layouts type brackets with AltGr, which is reported as Ctrl and Alt.
  return event.altKey ? name : `CONTROL+${event.shiftKey ? "SHIFT+" : ""}${name}`;
}

function isHandledByControl({ key, target }) {
  // As in a form's radio group, Space chooses a tool, and Enter runs the default action.
  if (target.matches("#tools button")) return key === " ";
  if (target.matches("button")) return key === "Enter" || key === " ";
  if (target.matches("[type=range]")) return key in ARROWS;
  return target.matches("select, input");
}

function stepSlider(slider, stepCount) {
  slider.stepUp(stepCount);
  slider.dispatchEvent(new Event("input"));
}
