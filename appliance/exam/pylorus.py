"""Whether the scope has gone on into the duodenum, which to most packs is unknown anatomy."""

import math

from appliance.exam.landmarks import Landmarks
from appliance.exam.observation import Observation
from appliance.exam.ring_buffer import RingBuffer

# These count clear views alone, since the way through the pylorus is a blur.
_ANTRUM_S = 0.3
_JUST_AFTER_S = 5.0
_UNKNOWN_S = 1.0
_OESOPHAGUS_S = 3.0  # the bulb is a tube too, and may pass for it for a moment


class Pylorus:
    def __init__(self) -> None:
        self._recent = RingBuffer(2 * _UNKNOWN_S, 3)
        self.reset()

    def reset(self) -> None:
        self._recent.clear()
        self.passed = False
        self._clear_s, self._antrum_s, self._oesophagus_s = 0.0, -math.inf, 0.0

    @property
    def near(self) -> bool:
        """The antrum was the last place in view, and only just."""
        return self._clear_s - self._antrum_s < _JUST_AFTER_S

    def step(self, seen: Observation, span_s: float, landmarks: Landmarks) -> None:
        """Take a clear view, with its raw chances."""
        self._clear_s += span_s
        duodenum = seen.regions.get("duodenum", 0.0)
        # The antrum counts even where it is only the likeliest part of a stomach.
        antrum = seen.in_upper_gi().regions.get("antrum", 0.0) > 0.5 and not seen.is_unknown_anatomy
        unknown = seen.foreign + duodenum > 0.5
        self._recent.push(self._clear_s, span_s, (antrum, unknown, duodenum > 0.5))
        antrum_s, unknown_s, duodenum_s = self._recent.seconds(self._clear_s)
        if antrum and antrum_s >= _ANTRUM_S:
            self._antrum_s = self._clear_s
        elif landmarks.established:
            self._antrum_s = -math.inf

        if not self.passed:
            self.passed = unknown and (unknown_s if self.near else duodenum_s) >= _UNKNOWN_S
            self._oesophagus_s = 0.0
        elif landmarks.in_view == "oesophagus":
            self._oesophagus_s += span_s
            self.passed = self._oesophagus_s < _OESOPHAGUS_S
        elif landmarks.in_view:
            self.passed = False
