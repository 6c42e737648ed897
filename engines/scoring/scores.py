"""What a pack made of a labelled video, and the figures that come of it."""

import json
import tempfile
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from appliance.capture.frame import Source
from appliance.inference.pack import Pack
from appliance.pipeline.assembly import Sinks, assemble
from appliance.records.reader import read_record
from appliance.settings.model import Settings
from engines.scoring.labels import Span

NO_REGION = "no region"


@dataclass(frozen=True)
class Replayed:
    video: Path
    origin: str
    spans: Sequence[Span]
    answers: Sequence[tuple[float, str]]
    """Each frame's time and likeliest answer."""
    assessable: frozenset[str]
    credited_s: Mapping[str, float]
    findings: Sequence[tuple[float, str]]
    exams: int

    @property
    def duration_s(self) -> float:
        """The last frame lasts as long as the others."""
        return self.answers[-1][0] * len(self.answers) / max(1, len(self.answers) - 1)

    @property
    def labelled(self) -> list[tuple[Span, str]]:
        """Each labelled frame's span, and its answer."""
        starts_s = [span.from_s for span in self.spans]
        before = ((bisect_right(starts_s, t) - 1, t, answer) for t, answer in self.answers)
        return [(self.spans[n], a) for n, t, a in before if n >= 0 and t <= self.spans[n].to_s]

    @property
    def shown(self) -> set[str]:
        return {region for span in self.spans for region in span.regions}


def likeliest(chances: Mapping[str, float]) -> str:
    options = {NO_REGION: 1 - sum(chances.values()), **chances}
    return max(options, key=options.__getitem__)


def replay(
    video: Path, source: Source, spans: Sequence[Span], pack: Pack, settings: Settings
) -> Replayed:
    """Into a record of its own, which is then thrown away."""
    with tempfile.TemporaryDirectory() as scratch:
        log, folder = Path(scratch, "frames.jsonl"), Path(scratch, "record")
        settings = settings.model_copy(update={"data_dir": folder})
        sinks = Sinks(frame_log=log, drawn=False)
        with assemble(settings, source, False, sinks, pack=pack) as pipeline:
            pipeline.loop.run()
        with read_record(folder) as record:
            exams = [record.exam(exam_id) for exam_id in pipeline.writer.exam_ids]
        with log.open(encoding="utf-8") as lines:
            frames = map(json.loads, lines)
            answers = [(frame["time_s"], likeliest(frame["regions_on_route"])) for frame in frames]
    credited_s: dict[str, float] = {}
    findings = []
    for exam, start_s in zip(exams, pipeline.exam_starts_s.values(), strict=True):
        for region in pack.manifest.abilities.regions.keys() & exam.seen_at_s.keys():
            credited_s.setdefault(region, start_s + exam.seen_at_s[region])
        findings += [(start_s + found.time_s, found.label) for found in exam.findings]
    assessable = frozenset(pack.manifest.abilities.regions)
    return Replayed(
        video, source.origin, spans, answers, assessable, credited_s, findings, len(exams)
    )


def figures(replays: Sequence[Replayed]) -> dict[str, Any]:
    """Pooled over the videos. A region counts once in each video that shows it."""
    labelled = [frame for replayed in replays for frame in replayed.labelled]
    right = [answer in span.regions for span, answer in labelled if span.regions]
    confusions: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for span, answer in labelled:
        confusions[span.label][answer] += 1
    findings = Counter(label for replayed in replays for _, label in replayed.findings)
    duration_s = sum(replayed.duration_s for replayed in replays)
    return {
        "duration_s": round(duration_s, 2),
        "exams": sum(replayed.exams for replayed in replays),
        "frames_labelled": len(right),
        "frames_right": round(sum(right) / len(right), 4) if right else None,
        "confusions": {label: dict(row.most_common()) for label, row in confusions.items()},
        "regions_shown": sum(len(r.shown) for r in replays),
        "regions_not_shown": sum(len(r.assessable - r.shown) for r in replays),
        "credited": [name for r in replays for name in sorted(r.credited_s.keys() & r.shown)],
        "wrongly_credited": [n for r in replays for n in sorted(r.credited_s.keys() - r.shown)],
        "findings": findings.total(),
        "findings_by_label": dict(findings),
        "findings_a_minute": round(60 * findings.total() / duration_s, 2) if duration_s else 0.0,
    }
