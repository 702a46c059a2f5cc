// The HTTP client. `state` is the server's latest ImageState: the image's id, version and size.

const NETWORK_ERROR_MESSAGE = "The editor's server does not answer. Start inpaint-web again.";

export class HttpError extends Error {
  /** `status` is the HTTP status code, or 0 if there was no response. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the server has lost the image, or has a different version of it than the page. */
  get isOutOfSync() {
    return [0, 404, 409].includes(this.status);
  }
}

async function sendRequest(path, options) {
  let response, body;
  try {
    response = await fetch(`api/photos${path}`, options);
    body = await response.blob();
  } catch {
    throw new HttpError(NETWORK_ERROR_MESSAGE, 0);
  }
  if (response.ok) return body;
  throw new HttpError((await parseJson(body)).detail, response.status);
}

const parseJson = async (blob) => JSON.parse(await blob.text());
const getPath = (state, route) => `/${state.id}/${state.version}/${route}`;

function postJson(state, route, body) {
  return sendRequest(getPath(state, route), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
}

async function uploadFile(path, file) {
  // `fetch` reports an unreadable file as a network error.
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`Cannot read ${file.name}: it is a directory, or it has moved or changed.`);
  });
  const query = new URLSearchParams({ name: file.name });
  return parseJson(await sendRequest(`${path}?${query}`, { method: "POST", body: file }));
}

/** Resolves to the first state of the image in `file`. */
export const openImage = (file) => uploadFile("", file);

/** Resolves to a stroke that covers the white pixels of the mask in `file`. */
export const importMask = (state, file) => uploadFile(getPath(state, "import_mask"), file);

/** `route` is "fill", "retry", "extend", "undo" or "redo". Resolves to the next state. */
export async function applyEdit(state, route, body = {}) {
  return parseJson(await postJson(state, route, body));
}

/** Resolves when the server has encoded the image for `selectObject`. */
export function prepareSelection(state) {
  return sendRequest(`/${state.id}/prepare_selection`, { method: "POST" });
}

/** Resolves to a stroke that adds the object at `point` to the mask, or subtracts it. */
export async function selectObject(state, point, subtract) {
  return parseJson(await postJson(state, "select", { point, subtract }));
}

/** Resolves to an ImageBitmap of `box`, downsampled by the factor `shrink`. */
export async function fetchPreview(state, box, shrink, isOriginal = false) {
  const query = new URLSearchParams({ ...box, shrink, original: isOriginal });
  return createImageBitmap(await sendRequest(getPath(state, `picture?${query}`)));
}

export const fetchImage = (state, format) => sendRequest(getPath(state, `file?format=${format}`));
export const fetchLayer = (state) => sendRequest(getPath(state, "layer"));
export const fetchMask = (state, strokes) => postJson(state, "mask", { strokes });

/** Errors are ignored, because the server evicts the image later in any case. */
export function closeImage(state) {
  sendRequest(`/${state.id}`, { method: "DELETE", keepalive: true }).catch(() => {});
}
