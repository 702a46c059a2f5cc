// The open images. Each is uploaded when it is first displayed, and keeps its own edit session.

import { EditSession } from "./edit_session.js";

export class ImageList {
  #entries = []; // {file, sessionPromise, session}
  #currentEntry = null;
  #requestedEntry = null; // differs from `#currentEntry` while it is opening
  #listener;

  /** `listener` is that of an EditSession, and also has `onSelect(session)`. */
  constructor(listener) {
    this.#listener = listener;
  }

  get currentSession() {
    return this.#currentEntry?.session;
  }

  get sessions() {
    return this.#entries.map((entry) => entry.session).filter(Boolean);
  }

  get position() {
    return { index: this.#entries.indexOf(this.#requestedEntry), count: this.#entries.length };
  }

  get isOpening() {
    return this.#requestedEntry !== this.#currentEntry;
  }

  /** Appends `files`, and displays the first of them. */
  addFiles(files) {
    this.#entries.push(...files.map((file) => ({ file })));
    this.#selectEntry(this.#entries.at(-files.length));
  }

  /** Displays the image that is `offset` after the current one. */
  stepImage(offset) {
    const entry = this.#entries[this.position.index + offset];
    if (entry) this.#selectEntry(entry);
  }

  closeCurrentImage() {
    const index = this.#entries.indexOf(this.#currentEntry);
    this.currentSession.close();
    this.#entries.splice(index, 1);
    this.#setCurrentEntry(null);
    this.#selectEntry(this.#entries[index] ?? this.#entries.at(-1));
  }

  async #selectEntry(entry) {
    if (!entry) return this.#setCurrentEntry(null);
    this.#requestedEntry = entry;
    this.#listener.onChange();
    try {
      entry.sessionPromise ??= EditSession.openFile(entry.file, this.#listener);
      entry.session ??= await entry.sessionPromise;
      if (this.#requestedEntry === entry) this.#setCurrentEntry(entry);
    } catch (error) {
      this.#handleOpenError(entry, error);
    }
  }

  #handleOpenError(entry, error) {
    entry.sessionPromise = null;
    const index = this.#entries.indexOf(entry);
    if (index < 0) return;
    this.#listener.onError(error);
    // An invalid file is skipped. After a network error, it can be selected again.
    const isInvalid = error.status !== 0;
    if (isInvalid || !this.#currentEntry) this.#entries.splice(index, 1);
    if (this.#requestedEntry !== entry) return this.#listener.onChange();
    const nextEntry = isInvalid ? this.#entries[index] : null;
    this.#selectEntry(nextEntry ?? this.#currentEntry ?? this.#entries.at(-1));
  }

  #setCurrentEntry(entry) {
    const previousEntry = this.#currentEntry;
    this.#currentEntry = this.#requestedEntry = entry;
    if (entry !== previousEntry) {
      previousEntry?.session.image.evictDetailTiles();
      this.#listener.onSelect(entry?.session);
    }
    this.#listener.onChange();
  }
}
