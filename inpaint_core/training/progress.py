"""The progress bar and the throughput of a run, both excluding compilation time."""

import logging
import sys
import time

import tqdm

logger = logging.getLogger(__name__)


class ProgressMeter:
    """Times the steps up to `total_steps`, starting when this process's first step has ended."""

    def __init__(self, total_steps: int) -> None:
        self._total_steps = total_steps
        self._bar: tqdm.tqdm | None = None
        self._postfix: dict[str, str] = {}
        self._interval_start = time.perf_counter(), 0  # the time and the step

    def log_compilation(self) -> None:
        """Explains the delay before the first step."""
        logger.info("Compiling the first step, which can take several minutes with XLA.")

    def end_step(self, step: int) -> None:
        """Advances the bar to `step`. The first call creates it."""
        if self._bar is not None:
            self._bar.update()
            return
        self._bar = tqdm.tqdm(
            initial=step,
            total=self._total_steps,
            unit="step",
            mininterval=0.5 if sys.stderr.isatty() else 30,
            smoothing=0.05,
            postfix=self._postfix,
        )
        self.start_interval(step)

    def start_interval(self, step: int) -> None:
        """Starts the interval that `measure_step_rate` covers, after `step`."""
        self._interval_start = time.perf_counter(), step

    def measure_step_rate(self, step: int) -> float | None:
        """Returns the steps per second in the interval up to `step`, or None for the first step."""
        start_time, start_step = self._interval_start
        if self._bar is None:
            return None
        return (step - start_step) / (time.perf_counter() - start_time)

    def show_values(self, **values: str) -> None:
        """Shows `values` beside the bar, replacing earlier values with the same names."""
        self._postfix |= values
        if self._bar is not None:
            self._bar.set_postfix(self._postfix, refresh=False)

    def close(self) -> None:
        """Prints the final state of the bar."""
        if self._bar is not None:
            self._bar.close()
