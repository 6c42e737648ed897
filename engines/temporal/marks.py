"""What the monitor would have shown of a video: marks that were right, late, false or blinking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from appliance.clinical.protocol import load_protocol
from appliance.exam.events import FindingConfirmed, Press
from appliance.exam.exam import Exam
from appliance.exam.observation import MARK_OVERLAP, Abilities
from appliance.geometry import Box, overlap, place
from appliance.settings.model import ExamSettings
from engines.evaluation.card import table
from engines.evaluation.cases import Case

DURATIONS_S = (0.0, 0.5, 1.0, 2.0)
_SAME_MARK_OVERLAP = 0.1
_BLINK_S = 0.5
_NEW_APPEARANCE_S = 0.5
_EAGER_SHARE = 0.8
_THRESHOLDS = np.arange(0.95, 0.045, -0.005)


@dataclass
class Tally:
    seconds: float = 0.0
    lesions: int = 0
    marked: int = 0
    false_s: list[float] = field(default_factory=list)
    """How long each false mark lasted."""
    delays_s: list[float] = field(default_factory=list)
    """For each time that a lesion came into view. Infinite if it was never marked."""
    blinks: int = 0
    findings: int = 0

    @property
    def recall(self) -> float:
        return self.marked / max(self.lesions, 1)


def tally(
    cases: Sequence[Case], label: str, threshold: float, settings: ExamSettings | None
) -> Tally:
    """Without `settings`, every detection over the threshold is marked, as by a bare detector."""
    total = Tally()
    for _, frames in groupby(cases, lambda case: case.group):
        video = list(frames)
        span_s = 1 / (video[0].example.rate_hz or 1)
        if settings:
            boxes = _on_the_monitor(video, label, threshold, settings, total)
        else:
            boxes = [_detected(case, label, threshold) for case in video]
        marks = [
            [place(box, case.picture_box) for box in found]
            for case, found in zip(video, boxes, strict=True)
        ]
        _count(video, marks, label, span_s, total)
    return total


def marks_table(
    single: Sequence[Case],
    ours: Sequence[Case],
    label: str,
    threshold: float,
    settings: ExamSettings,
) -> str:
    shown = tally(ours, label, threshold, settings)
    rows = {f"Single frames at {threshold:g}": tally(single, label, threshold, None)}
    bare = ((level, tally(single, label, level, None)) for level in _THRESHOLDS)
    for level, equal in bare:
        if equal.recall >= shown.recall:
            rows[f"Single frames at equal recall ({level:.3f})"] = equal
            break
    rows[f"The monitor at {threshold:g}"] = shown
    lower = round(_EAGER_SHARE * threshold, 2)
    rows[f"The monitor, were it at {lower:g}"] = tally(ours, label, lower, settings)

    def cells(name: str, found: Tally) -> list[str]:
        false = [
            sum(length_s >= least_s - 1e-6 for length_s in found.false_s) for least_s in DURATIONS_S
        ]
        marked = np.isfinite(found.delays_s).sum()
        delay = f"{1000 * np.median(found.delays_s or [np.inf]):.0f} ms".replace("inf ms", "never")
        return [
            name,
            f"{found.recall:.2f}",
            *map(str, false),
            f"{sum(found.false_s):.1f}",
            str(found.blinks),
            f"{delay}; {marked} of {len(found.delays_s)} marked",
        ]

    lasting = (f"{least_s:g} s or more" for least_s in DURATIONS_S[1:])
    header = "Marks", "Recall", "False", *lasting, "False, s", "Blinks", "Median first mark"
    videos = len({case.group for case in ours})
    return (
        f"{table(header, (cells(*row) for row in rows.items()))}\n\n"
        f"{shown.seconds:.0f} s of video in {videos} sequences gave {shown.findings} findings."
    )


def _detected(case: Case, label: str, threshold: float) -> list[Box]:
    lesions = case.seen.lesions if case.seen.clear else ()
    return [found.box for found in lesions if found.label == label and found.score >= threshold]


def _on_the_monitor(
    video: list[Case], label: str, threshold: float, settings: ExamSettings, into: Tally
) -> list[list[Box]]:
    """The pedal starts the exam, since a short or a colon video would start none."""
    abilities = Abilities({}, {}, {label: threshold})
    exam = Exam(settings, abilities, load_protocol("regions"), video[0].example.rate_hz or 1)
    boxes = []
    for case in video:
        events = exam.step(case.seen, [] if exam.running else [Press("exam")])
        into.findings += sum(isinstance(event, FindingConfirmed) for event in events)
        boxes.append([mark.box for mark in exam.view.marks])
    return boxes


def _count(
    video: list[Case], marks: list[list[Box]], label: str, span_s: float, into: Tally
) -> None:
    into.seconds += len(video) * span_s
    hits, lasting = [], list[tuple[Box, int]]()
    for case, boxes in zip(video, marks, strict=True):
        truths = case.true_boxes(label)
        found = [any(overlap(box, truth) >= MARK_OVERLAP for box in boxes) for truth in truths]
        into.lesions, into.marked = into.lesions + len(found), into.marked + sum(found)
        hits.append(any(found))
        # A false mark lasts for as long as the next frame has one in its place.
        earlier, lasting = lasting, []
        for box in (b for b in boxes if all(overlap(b, truth) < MARK_OVERLAP for truth in truths)):
            same = next(
                (old for old in earlier if overlap(old[0], box) >= _SAME_MARK_OVERLAP), None
            )
            if same:
                earlier.remove(same)
            else:
                into.false_s.append(0.0)
            lasting.append((box, same[1] if same else len(into.false_s) - 1))
            into.false_s[lasting[-1][1]] += span_s
    for frames in _appearances(video, label, span_s):
        first = next((n for n in frames if hits[n]), None)
        into.delays_s.append(np.inf if first is None else (first - frames[0]) * span_s)
    dark_s = np.diff(np.flatnonzero([bool(boxes) for boxes in marks])) * span_s - span_s
    into.blinks += int(((dark_s > span_s / 2) & (dark_s < _BLINK_S)).sum())


def _appearances(video: list[Case], label: str, span_s: float) -> Iterator[list[int]]:
    """Each spell that a lesion is in view, from its first clear frame."""
    showing = np.flatnonzero([bool(case.true_boxes(label)) for case in video])
    for spell in np.split(
        showing, np.flatnonzero(np.diff(showing) * span_s > _NEW_APPEARANCE_S) + 1
    ):
        if clear := [n for n in spell.tolist() if video[n].seen.clear]:
            yield [n for n in spell.tolist() if n >= clear[0]]
