"""Formats evaluation results as Markdown tables."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inpaint_tf.evaluation.intervals import Estimate
from inpaint_tf.evaluation.labels import abbreviate_names
from inpaint_tf.evaluation.methods import Method
from inpaint_tf.evaluation.report import DEFINITIONS
from inpaint_tf.evaluation.summary import MethodSummary


class Column(NamedTuple):
    """A metric's column title, and its number of decimal places."""

    title: str
    precision: int


COLUMNS = {
    "l1_percent": Column("L1 %", 2),
    "local_psnr": Column("Local PSNR", 2),
    "psnr": Column("PSNR", 2),
    "ssim": Column("SSIM", 4),
    "ssim_uniform": Column("SSIM-51", 4),
    "detail": Column("Detail", 2),
    "lpips": Column("LPIPS", 4),
    "kid": Column("KID", 1),
    "fid": Column("FID", 1),
    "milliseconds": Column("ms", 1),
}


def format_results_table(methods: Sequence[Method], summaries: Sequence[MethodSummary]) -> str:
    """Formats the table that `inpaint-evaluate` prints.

    Args:
        methods: The evaluated methods. The first is the baseline.
        summaries: One summary per method.

    Returns:
        A Markdown table and its footnotes. Each group has one row per method, and under each
        method but the baseline a row with the differences.
    """
    measured = {key for summary in summaries for group in summary.values() for key in group.means}
    keys = [key for key in COLUMNS if key in measured]
    labels, legend = abbreviate_names([method.name for method in methods])
    rows = [["Masks", "Images", "Hole %", "Method", "Kind", *(COLUMNS[key].title for key in keys)]]
    for name, group in summaries[0].items():
        group_cells = [name, str(group.sample_count), f"{group.means['hole_percent'].mean:.1f}"]
        for label, method, summary in zip(labels, methods, summaries, strict=True):
            cells = format_estimates(summary[name].means, keys)
            rows.append([*group_cells, label, method.metadata["kind"], *cells])
            group_cells = [""] * len(group_cells)
            if differences := summary[name].differences:
                cells = format_estimates(differences, keys, sign="+")
                rows.append([*group_cells, "", "difference", *cells])
    notes = [*legend, "± is the 95% interval over images."]
    if len(methods) > 1:
        notes.append(f"Differences are from {labels[0]}, paired by image.")
    notes += [f"{COLUMNS[key].title}: {DEFINITIONS[key]}." for key in ("kid", "fid") if key in keys]
    return "\n".join([format_markdown_table(rows), "", *notes])


def format_estimates(
    estimates: Mapping[str, Estimate], keys: Sequence[str], sign: str = "-"
) -> list[str]:
    """Formats estimates as `mean ±margin`.

    Args:
        estimates: The estimates by metric key.
        keys: The keys of `COLUMNS` to format, in order.
        sign: The sign option of Python's format specification.

    Returns:
        One cell per key, which is empty if `estimates` lacks the key.
    """

    def format_cell(key: str) -> str:
        (mean, margin), precision = estimates[key], COLUMNS[key].precision
        interval = "" if margin is None else f" ±{margin:.{precision}f}"
        return f"{mean:{sign}.{precision}f}{interval}"

    return [format_cell(key) if key in estimates else "" for key in keys]


def format_markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Returns `rows` as a Markdown table, aligned for a terminal. The first row is the header."""
    escaped_rows = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*escaped_rows, strict=True)]
    escaped_rows.insert(1, ["-" * width for width in widths])
    return "\n".join(
        f"| {' | '.join(map(str.rjust, row, widths, strict=True))} |" for row in escaped_rows
    )
