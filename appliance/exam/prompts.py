"""All that the box may interrupt for, as one table, and the choice of what to say now."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass

from appliance.exam.events import Prompted

Sound = tuple[float, ...]
"""Seconds on, off, on and so on. Never one, three or ten pulses, which clinical alarms have."""


@dataclass(frozen=True)
class Rule:
    shown_s: float
    most: int
    """In each stage of one exam."""
    sound: Sound = ()


PROMPTS = {  # most urgent first
    "fault": Rule(5, most=3, sound=(0.5, 0.1, 0.1)),
    "missing": Rule(8, most=2, sound=(0.3, 0.15, 0.3)),
    "lesion": Rule(2, most=10, sound=(0.08, 0.08, 0.08)),
    "duodenum": Rule(8, most=1, sound=(0.3, 0.4, 0.3)),
    "hurried": Rule(5, most=1, sound=(0.08, 0.15, 0.3)),
    "poor_view": Rule(5, most=3, sound=(0.08, 0.4, 0.08)),
    "caution": Rule(5, most=3),
}


@dataclass(frozen=True)
class Cause:
    occasion: Hashable
    """Each occasion is spoken of once."""
    words: str
    may_sound: bool = True
    stage: Hashable = None


@dataclass(frozen=True)
class Prompt:
    kind: str
    words: str


class Prompter:
    """One exam's. A prompt waits for more urgent ones, and lapses with its cause."""

    def __init__(self, sounding: Collection[str]) -> None:
        """`sounding` are the kinds that the settings give a sound or speech."""
        self._sounding = sounding
        self.current: Prompt | None = None
        self._said: set[tuple[str, Hashable]] = set()
        self._counts: Counter[tuple[str, Hashable]] = Counter()
        self._until_s = 0.0

    def step(
        self, now_s: float, elapsed_s: float, causes: Mapping[str, Cause], muted: bool
    ) -> list[Prompted]:
        for kind, rule in PROMPTS.items():
            if not (cause := causes.get(kind)):
                continue
            spent = self._counts[kind, cause.stage] >= rule.most
            if (kind, cause.occasion) not in self._said and not spent:
                self._said.add((kind, cause.occasion))
                self._counts[kind, cause.stage] += 1
                self.current, self._until_s = Prompt(kind, cause.words), now_s + rule.shown_s
                audible = not muted and cause.may_sound and kind in self._sounding
                return [Prompted(elapsed_s, kind, cause.words, audible)]
            if self.current and self.current.kind == kind and now_s < self._until_s:
                self.current = Prompt(kind, cause.words)
                return []
        self.current = None
        return []
