"""How fast frames come, how fast they are analysed, and whether that is too slow."""

from collections import deque

_KEPT_S, _JUDGED_S = 3.0, 0.6
# Below this a lesion in view for a fifth of a second may be missed.
_OVERLOADED_HZ, _RECOVERED_HZ = 10.0, 14.0


class FrameRates:
    def __init__(self) -> None:
        self._analysed: deque[tuple[float, int]] = deque()
        self.overloaded = False
        self.captured_hz = self.analysed_hz = 0.0

    def step(self, time_s: float, number: int) -> None:
        """Frames are numbered as they are captured, so a jump is so many dropped."""
        self._analysed.append((time_s, number))
        while len(self._analysed) > 2 and self._analysed[1][0] <= time_s - _KEPT_S:
            self._analysed.popleft()
        self.captured_hz, self.analysed_hz = self._rates(len(self._analysed) - 1)
        for back, (then_s, _) in enumerate(reversed(self._analysed)):
            if then_s <= time_s - _JUDGED_S:
                captured_hz, analysed_hz = self._rates(back)
                least_hz = _RECOVERED_HZ if self.overloaded else _OVERLOADED_HZ
                self.overloaded = analysed_hz < min(least_hz, 0.7 * captured_hz)
                break

    def _rates(self, back: int) -> tuple[float, float]:
        (then_s, first), (now_s, last) = self._analysed[-1 - back], self._analysed[-1]
        span_s = now_s - then_s
        return ((last - first) / span_s, back / span_s) if span_s else (0.0, 0.0)
