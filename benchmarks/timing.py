"""Interleaved timing of several functions, and the rows of the results table."""

import dataclasses
import itertools
import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any


@dataclasses.dataclass(frozen=True)
class BenchmarkResult:
    """A timing and its baseline. `str` formats it as a Markdown table row.

    Attributes:
        workload: A description of what was timed.
        baseline: A description of the baseline.
        milliseconds: The workload's time.
        baseline_milliseconds: The baseline's time.
        is_cost: Whether the ratio is shown as a relative cost instead of a speedup.
    """

    workload: str
    baseline: str
    milliseconds: float
    baseline_milliseconds: float
    is_cost: bool = dataclasses.field(default=False, kw_only=True)

    def __str__(self) -> str:
        cost = self.milliseconds / self.baseline_milliseconds
        ratio = f"{cost:.2f}× the cost" if self.is_cost else f"{1 / cost:.2f}× as fast"
        baseline = f"{self.baseline}, {self.baseline_milliseconds:,.1f} ms"
        return f"| {self.workload} | {self.milliseconds:,.1f} ms | {baseline} | {ratio} |"


def time_interleaved(
    functions: Iterable[Callable[..., Any]], inputs: Iterable[tuple], consecutive_calls: int = 1
) -> list[float]:
    """Times functions in round-robin order, so that changes in machine load affect all equally.

    Args:
        functions: The functions to compare.
        inputs: At least two argument tuples. Every function is called with each of them.
        consecutive_calls: The number of calls to one function before switching to the next.

    Returns:
        Each function's median wall time in milliseconds, excluding its first (warm-up) call.
    """
    durations: dict[Callable[..., Any], list[float]] = {function: [] for function in functions}
    for chunk in itertools.batched(inputs, consecutive_calls, strict=False):
        for function, arguments in itertools.product(durations, chunk):
            start_time = time.perf_counter()
            function(*arguments)
            durations[function].append(1000 * (time.perf_counter() - start_time))
    return [statistics.median(values[1:]) for values in durations.values()]
