"""The recent past, in a buffer that is allocated once."""

import numpy as np
from numpy.typing import ArrayLike

from appliance.geometry import Array
from appliance.settings.model import FASTEST_RATE_HZ

_ROUNDING_S = 1e-6


class RingBuffer:
    """Rows of values, each of which held for a span of time that ended at its timestamp."""

    def __init__(self, window_s: float, width: int = 1) -> None:
        capacity = int(window_s * FASTEST_RATE_HZ) + 2
        self._window_s = window_s
        self._ends_s = np.full(capacity, -np.inf)
        self._spans_s = np.zeros(capacity)
        self._rows = np.zeros((capacity, width))
        self._next = 0

    def push(self, time_s: float, span_s: float, row: ArrayLike) -> None:
        self._ends_s[self._next], self._spans_s[self._next] = time_s, span_s
        self._rows[self._next] = row
        self._next = (self._next + 1) % len(self._rows)

    def seconds(self, now_s: float) -> Array:
        """Each column summed over the window's time, so that the frame rate does not matter."""
        within_s = np.clip(self._ends_s - (now_s - self._window_s), 0, self._spans_s)
        return np.asarray(within_s @ self._rows + _ROUNDING_S)

    def column(self, now_s: float, index: int) -> tuple[Array, Array]:
        """The window's timestamps in order, and one column's values at them."""
        order = np.roll(np.arange(len(self._rows)), -self._next)
        order = order[self._ends_s[order] > now_s - self._window_s]
        return self._ends_s[order], self._rows[order, index]

    def clear(self) -> None:
        self._ends_s.fill(-np.inf)
