// File input (the file picker, drag and drop, and paste) and file downloads.

// No event reports when the browser has finished reading an object URL.
const OBJECT_URL_LIFETIME_MS = 60_000;

/** Calls `openFiles` with the array of files that the user picks in `input`, drops or pastes. */
export function addFileListeners(input, openFiles) {
  const openFileList = (files) => files.length && openFiles([...files]);
  const showDropZone = (isVisible) => document.body.classList.toggle("dropping", isVisible);

  addPickerListener(input, openFiles);
  addEventListener("paste", (event) => openFileList(event.clipboardData.files));
  addEventListener("dragover", (event) => {
    event.preventDefault();
    showDropZone(event.dataTransfer.types.includes("Files"));
  });
  addEventListener("dragleave", (event) => event.relatedTarget || showDropZone(false));
  addEventListener("drop", (event) => {
    event.preventDefault();
    showDropZone(false);
    openFileList(event.dataTransfer.files);
  });
}

/** Calls `openFiles` with the array of files that the user picks in `input`. */
export function addPickerListener(input, openFiles) {
  input.addEventListener("change", () => {
    if (input.files.length) openFiles([...input.files]);
    input.value = ""; // otherwise, picking the same file again fires no event
  });
}

/** Returns a function that downloads a Blob, named with the image's stem and `suffix`. */
export function createDownloader(state, suffix) {
  return (blob) => {
    const link = document.createElement("a");
    link.download = state.stem + suffix;
    link.href = URL.createObjectURL(blob);
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
  };
}
