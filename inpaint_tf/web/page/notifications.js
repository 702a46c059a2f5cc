// Messages to the user. They are inserted as text, not as HTML, because they contain file names.

const HINT_DURATION_MS = 4000;

const [notification, message, actionButton, dismissButton, status] = [
  "notification",
  "message",
  "notification-action",
  "dismiss",
  "status",
].map((id) => document.getElementById(id));
let hideTimeoutId;

/** Shows `text` until `hideNotification`. `action` is an optional button: {label, callback}. */
export function showNotification(text, action) {
  clearTimeout(hideTimeoutId);
  notification.hidden = false;
  notification.classList.remove("hint");
  message.textContent = text;
  actionButton.hidden = !action;
  actionButton.textContent = action?.label;
  actionButton.onclick = () => {
    hideNotification();
    action.callback();
  };
}

/** Shows `text` for a few seconds, and not styled as an error. */
export function showHint(text) {
  showNotification(text);
  notification.classList.add("hint");
  hideTimeoutId = setTimeout(hideNotification, HINT_DURATION_MS);
}

export function hideNotification() {
  notification.hidden = true;
}

/** Sends `text` to screen readers only. */
export function announceStatus(text) {
  status.replaceChildren(text);
}

dismissButton.onclick = hideNotification;
