"""Exams made of held-out stills, in anatomical order and with one region skipped.

They are filmed stills, and no video: nothing in them moves but the camera.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from appliance.capture.encoder import Encoder
from appliance.clinical.anatomy import SITE_REGIONS
from appliance.errors import UserError
from appliance.geometry import Image
from appliance.terminal import track
from engines.data.example import Example, open_picture
from engines.data.vocabulary import allowed
from engines.evaluation.filming import PROCESSORS, SCREEN, Scope
from engines.scoring.labels import Span, write_labels

RATE_HZ = 10
_GASTRIC = ("body", "antrum", "incisura", "body-retroflexed", "fundus")
_STILLS_A_REGION = 2
_VIEW_S, _OUTSIDE_S, _PASSAGE_S = 4.0, 2.0, 0.5


@dataclass(frozen=True)
class FilmedExam:
    number: int
    visits: Sequence[tuple[str, Example]]

    @property
    def spans(self) -> list[Span]:
        spans, start_s = [], 0.0
        for site, _ in self.visits:
            length_s = _OUTSIDE_S if site == "outside" else _VIEW_S
            spans.append(Span(start_s, start_s + length_s - 1 / RATE_HZ, (site,)))
            start_s += length_s + _PASSAGE_S
        return spans

    def screens(self) -> Iterator[Image]:
        scope = Scope(PROCESSORS[self.number % len(PROCESSORS)], np.random.default_rng(self.number))
        for number, view in enumerate(self._views(scope)):
            yield scope.screen(view, number / RATE_HZ)

    def _views(self, scope: Scope) -> Iterator[Image]:
        last = None
        for span, (_, example) in zip(self.spans, self.visits, strict=True):
            screen, layout = open_picture(example.source)
            times_s = np.arange(span.from_s, span.to_s + 0.01, 1 / RATE_HZ)
            views = list(scope.film(layout.unmasked(screen), times_s))
            if last is not None:
                yield from scope.passage(last, views[0], round(_PASSAGE_S * RATE_HZ))
            yield from views
            last = views[-1]


def plan_exams(held_out: Sequence[Example], count: int) -> list[FilmedExam]:
    """From lesion-free stills whose makers named their region, so that any finding is false."""
    stills = defaultdict(list)
    for example in held_out:
        regions = {SITE_REGIONS.get(site) for site in allowed("site", example.tags)}
        if "outside" in example.tags:
            stills["outside"].append(example)
        elif len(regions) == 1 and example.searched and not example.annotations:
            stills[str(regions.pop())].append(example)
    gastric = [region for region in _GASTRIC if stills[region]]
    if len(gastric) < 2:
        raise UserError(
            "the held-out folds have lesion-free stills of under two gastric regions; add some, "
            "in a set that is `searched`"
        )
    rng, exams = np.random.default_rng(0), []
    for number in range(count):
        route = [region for region in gastric if region != gastric[number % len(gastric)]]
        sites = ["outside", *["oesophagus"] * _STILLS_A_REGION]
        sites += [*np.repeat(route, _STILLS_A_REGION).tolist(), "oesophagus", "outside"]
        shuffled = {site: rng.permutation(len(stills[site])) for site in dict.fromkeys(sites)}
        visits = [
            (site, stills[site][shuffled[site][place % len(stills[site])]])
            for place, site in enumerate(sites)
            if stills[site]
        ]
        exams.append(FilmedExam(number, visits))
    return exams


def write_exams(exams: Sequence[FilmedExam], folder: Path) -> list[Path]:
    """Each as a video with its labels beside it, for `engines score`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make {folder}: {error.strerror}; choose another place") from error
    paths = [folder / f"filmed-{exam.number + 1:02}.mp4" for exam in exams]
    for exam, path in zip(track(exams, "Filming"), paths, strict=True):
        with closing(Encoder(path, SCREEN, RATE_HZ, True, preset="veryfast", crf="21")) as encoder:
            for number, screen in enumerate(exam.screens()):
                encoder.write(screen, number / RATE_HZ)
        write_labels(path, exam.spans)
    return paths
