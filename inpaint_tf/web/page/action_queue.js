// Runs asynchronous actions one at a time, in the order of the calls.

export class ActionQueue {
  #tail = Promise.resolve();
  #entries = new Set(); // the running action and the waiting ones

  /** `listener` has `onChange()` and `onError(error)`. */
  constructor(listener) {
    this.listener = listener;
  }

  get isBusy() {
    return this.#entries.size > 0;
  }

  /** `action` must check its own preconditions, because earlier actions may change them. */
  enqueueAction(action, { isCancelable = false } = {}) {
    const entry = { isCancelable, isCanceled: false };
    this.#entries.add(entry);
    this.listener.onChange();
    this.#tail = this.#tail
      .then(() => entry.isCanceled || action())
      .catch((error) => this.listener.onError(error))
      .then(() => {
        this.#entries.delete(entry);
        this.listener.onChange();
      });
  }

  /** Skips the cancelable actions that have not started. */
  cancelWaitingActions() {
    for (const entry of this.#entries) entry.isCanceled = entry.isCancelable;
  }
}
