"""A task's answer for one finding or one steady view, from the mean over its frames."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

UNCERTAIN = "uncertain"


@dataclass(frozen=True)
class MeanAnswer:
    totals: Mapping[str, float] = field(default_factory=dict)
    frames: int = 0

    def with_frame(self, chances: Mapping[str, float]) -> "MeanAnswer":
        totals = {name: self.totals.get(name, 0.0) + chance for name, chance in chances.items()}
        return MeanAnswer(totals, self.frames + 1)

    @property
    def chances(self) -> dict[str, float]:
        return {name: total / self.frames for name, total in self.totals.items()}

    @property
    def likeliest(self) -> str:
        return max(self.totals, key=self.totals.__getitem__)

    @property
    def confidence(self) -> float:
        return self.chances[self.likeliest]

    def answer(self, sure: float, classes_on: Collection[str]) -> str:
        trusted = self.confidence >= sure and self.likeliest in classes_on
        return self.likeliest if trusted else UNCERTAIN

    def summary(self, sure: float, classes_on: Collection[str]) -> dict[str, Any]:
        return {
            "answer": self.answer(sure, classes_on),
            "likeliest": self.likeliest,
            "confidence": round(self.confidence, 4),
            "frames": self.frames,
        }
