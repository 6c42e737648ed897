"""Gives a recording's frames their times, whatever its container has stamped on them."""

_RESTART_S = 1.0  # a longer step back is where two recordings were joined


class PresentationClock:
    """A decoder gives frames in the order in which they are shown, so time only goes forward.

    An AVI has no times of showing, and its frames come out with those of their decoding, out of
    order. Once that is seen, the times at which they left the decoder are used.
    """

    def __init__(self, period_s: float) -> None:
        self._period_s, self._time_s = period_s, -period_s
        self._previous_s: list[float | None] = [None, None]
        self._offsets_s: list[float | None] = [None, None]
        self._trusted = 0

    def step(self, shown_s: float | None, decoded_s: float | None) -> float:
        stamps_s, following_s = [shown_s, decoded_s], self._time_s + self._period_s
        steps_s = [
            None if now is None or before is None else now - before
            for now, before in zip(stamps_s, self._previous_s, strict=True)
        ]
        if (steps_s[0] or 0) < 0 < (steps_s[1] or 0):
            self._trusted = 1
        times_s = [following_s, following_s]
        for kind, (stamp_s, step_s) in enumerate(zip(stamps_s, steps_s, strict=True)):
            if stamp_s is None or step_s == 0:
                continue
            offset_s, self._previous_s[kind] = self._offsets_s[kind], stamp_s
            if offset_s is None or (step_s or 0) < -_RESTART_S:
                offset_s = self._offsets_s[kind] = following_s - stamp_s
            times_s[kind] = stamp_s + offset_s
        ahead = times_s[self._trusted] > self._time_s
        self._time_s = times_s[self._trusted] if ahead else self._time_s + self._period_s / 2
        return self._time_s
