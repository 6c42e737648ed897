"""How long things take, in memory that does not grow."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

_BIN_MS, _BINS = 0.05, 40_000  # up to two seconds


class Durations:
    def __init__(self) -> None:
        self._counts = np.zeros(_BINS, np.int64)
        self.sum_s = 0.0

    def add(self, duration_s: float) -> None:
        self._counts[min(round(duration_s * 1000 / _BIN_MS), _BINS - 1)] += 1
        self.sum_s += duration_s

    def within(self, limits_ms: Sequence[int]) -> dict[str, int]:
        """How many took each limit or less, by the limit in seconds."""
        reached = self._counts.cumsum()
        counts = {str(ms / 1000): int(reached[round(ms / _BIN_MS)]) for ms in limits_ms}
        return counts | {"+Inf": int(reached[-1])}

    def summary_ms(self) -> dict[str, float]:
        reached = self._counts.cumsum()
        return {
            f"p{percent}": round(
                int(reached.searchsorted(reached[-1] * percent / 100)) * _BIN_MS, 2
            )
            for percent in (50, 99)
        }


class Timings:
    def __init__(self) -> None:
        self.stages: defaultdict[str, Durations] = defaultdict(Durations)

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        started_s = time.perf_counter()
        yield
        self.stages[stage].add(time.perf_counter() - started_s)
