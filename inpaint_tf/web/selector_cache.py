"""Caches each open image's Segment Anything embedding, and selects objects with it."""

import dataclasses
import threading
import weakref

from inpaint_tf.selection import ObjectSelector, validate_point
from inpaint_tf.web.edit_session import EditSession
from inpaint_tf.web.strokes import Stroke


@dataclasses.dataclass
class _Entry:
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    original: ObjectSelector | None = None  # of the image as opened
    edited: tuple[int, ObjectSelector] | None = None  # a version, and the selector of its canvas


class SelectorCache:
    """Encodes each image once. It is thread-safe, and an entry is freed with its session.

    Only a point on an inpainted pixel needs another embedding, of the edited canvas.
    """

    def __init__(self) -> None:
        self._entries = weakref.WeakKeyDictionary[EditSession, _Entry]()

    def encode_original(self, session: EditSession) -> ObjectSelector:
        """Returns the selector of the image as opened, which the first call creates."""
        entry = self._entries.setdefault(session, _Entry())
        with entry.lock:
            entry.original = entry.original or ObjectSelector(session.opened_pixels)
            return entry.original

    def select_object(
        self, session: EditSession, version: int, point: tuple[float, float], subtract: bool
    ) -> Stroke:
        """Segments the object at a point.

        Args:
            session: The image's session.
            version: The expected version.
            point: (x, y), in the coordinates of a stroke.
            subtract: Whether to remove the object's part from the mask, instead of adding it.

        Returns:
            A stroke that adds or removes the object's pixels.
        """
        canvas = session.get_canvas(version)
        x, y = point[0] + canvas.origin[0], point[1] + canvas.origin[1]
        validate_point(x, y, *canvas.inpainted_mask.shape)
        if canvas.inpainted_mask[int(y), int(x)]:
            mask = self._encode_edited(session, version).select_object(x, y, subtract)
            return Stroke.from_mask(mask, canvas.origin, subtract)
        mask = self.encode_original(session).select_object(*point, subtract)
        return Stroke.from_mask(mask, (0, 0), subtract)

    def _encode_edited(self, session: EditSession, version: int) -> ObjectSelector:
        entry = self._entries.setdefault(session, _Entry())
        with entry.lock:
            if entry.edited is None or entry.edited[0] != version:
                with session.lock_canvas(version) as canvas:
                    pixels = canvas.pixels.copy()
                entry.edited = version, ObjectSelector(pixels)
            return entry.edited[1]
