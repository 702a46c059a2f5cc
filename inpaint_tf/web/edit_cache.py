"""A least-recently-used cache of the open images' edit sessions."""

import collections
import secrets
import threading

from inpaint_core.errors import UserError
from inpaint_tf.web.edit_session import EditSession

MAX_CACHE_BYTES = 2 * 10**9
MAX_SESSION_COUNT = 32


class ImageNotOpenError(UserError):
    """The id is unknown, or its session has been evicted."""


class EditCache:
    """Maps ids to sessions. It is thread-safe, and never evicts the most recently used session."""

    def __init__(self) -> None:
        self._sessions: collections.OrderedDict[str, EditSession] = collections.OrderedDict()
        self._lock = threading.Lock()

    def add_session(self, session: EditSession) -> str:
        """Stores `session` and returns its id, which is random so that no restart reuses it."""
        id = secrets.token_hex(16)
        with self._lock:
            self._sessions[id] = session
            self._evict_least_recent()
        return id

    def get_session(self, id: str) -> EditSession:
        """Returns the session with this `id`, or raises `ImageNotOpenError`."""
        with self._lock:
            if id not in self._sessions:
                raise ImageNotOpenError(
                    "The server no longer holds this photo: it was restarted, or needed the memory."
                )
            self._sessions.move_to_end(id)
            self._evict_least_recent()  # undo histories grow between calls
            return self._sessions[id]

    def remove_session(self, id: str) -> None:
        """Frees the session with this `id`, if there is one."""
        with self._lock:
            self._sessions.pop(id, None)

    def _evict_least_recent(self) -> None:
        sessions = self._sessions.values()
        while len(sessions) > 1 and (
            len(sessions) > MAX_SESSION_COUNT
            or sum(session.nbytes for session in sessions) > MAX_CACHE_BYTES
        ):
            self._sessions.popitem(last=False)
