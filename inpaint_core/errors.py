"""The exception for invalid input, and the formatting of its messages."""

import re
from collections.abc import Mapping, Sequence

_PARAMETER_PATTERN = re.compile(r"`(?P<name>\w+)(?P<assignment>=[^`]*)?`")


class UserError(ValueError):
    """A failure that the user can fix. The commands print it without a traceback.

    The message is one line: the cause, then the fix. It names Python parameters in backticks, as
    `dilate` or `overwrite=True`, so that `rename_parameters` can adapt it to another interface.
    """


def rename_parameters(message: str, names: Mapping[str, str]) -> str:
    """Replaces the parameters in an error message by their names in another interface.

    Args:
        message: Text with parameters in backticks, as `name` or `name=value`.
        names: The replacement for each parameter, such as "--box" for "boxes". Backticked text
            that is not a key is left unchanged.

    Returns:
        The message with each replacement unquoted. A flag omits "=True".
    """

    def render_parameter(match: re.Match[str]) -> str:
        if (name := names.get(match["name"])) is None:
            return match[0]
        assignment = match["assignment"] or ""
        return name if name.startswith("--") and assignment == "=True" else name + assignment

    return _PARAMETER_PATTERN.sub(render_parameter, message)


def format_truncated_list(items: Sequence[str], max_count: int = 10) -> str:
    """Returns the first `max_count` items for a message, followed by a count of the others."""
    suffix = f" and {len(items) - max_count} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + suffix
