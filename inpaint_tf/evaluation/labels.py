"""Short, distinct labels for methods whose names are long paths."""

from collections.abc import Sequence

MAX_LABEL_LENGTH = 28


def abbreviate_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Truncates each long name from the left, and numbers it, since paths may share a suffix.

    Returns:
        One label per name, and one legend line with the full name per truncated label.
    """
    labels, legend = list(names), list[str]()
    for index, name in enumerate(names):
        if len(name) > MAX_LABEL_LENGTH:
            reference = f"[{len(legend) + 1}]"
            prefix = f"{reference} ..."
            labels[index] = prefix + name[len(prefix) - MAX_LABEL_LENGTH :]
            legend.append(f"{reference} {name}")
    return labels, legend
