"""The model card's first figures: a finished pack on moving pictures."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from appliance.capture.video import VideoFile
from appliance.clinical.wording import title
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.history import History
from appliance.inference.manifest import ATTENTION_GRAPH, LIVE_GRAPH
from appliance.inference.pack import Pack
from appliance.settings.reading import load_settings
from appliance.terminal import track
from engines.data.example import Example, videos_in
from engines.data.recipe import Recipe
from engines.evaluation.card import interval, table
from engines.evaluation.cases import groups_of, play_video
from engines.evaluation.filmed_exams import plan_exams, write_exams
from engines.evaluation.lesions import ap50_statistic
from engines.evaluation.statistics import estimate, proportion
from engines.scoring.labels import labels_beside
from engines.scoring.scores import Replayed, figures, replay


def video_sections(
    pack: Pack, recipe: Recipe, videos: Sequence[Path], held_out: Sequence[Example]
) -> list[str]:
    sections = []
    if videos:
        rows = (_real_row(r.video.name, figures([r])) for r in _replays(videos, pack))
        header = "Video", "Labelled frames right", "Credited", "Wrongly credited", "Findings"
        sections += ["Through the whole pipeline, by `engines score`.", table(header, rows)]
    if lesions := _lesion_rows(pack, recipe, held_out):
        sections += [table(("Held-out videos", "AP50", "Frames", "Videos"), lesions)]
    if sections:
        sections = ["## On real video", *sections, recipe.video.notes.strip()]
    if recipe.video.filmed_exams:
        with tempfile.TemporaryDirectory() as scratch:
            filmed = write_exams(plan_exams(held_out, recipe.video.filmed_exams), Path(scratch))
            sections += _filmed_section(_replays(filmed, pack))
    return list(filter(None, sections))


def _replays(videos: Sequence[Path], pack: Pack) -> list[Replayed]:
    settings = load_settings()
    return [
        replay(video, VideoFile(video, settings.capture), labels_beside(video), pack, settings)
        for video in track(videos, "Replaying")
    ]


def _real_row(name: str, found: dict[str, Any]) -> list[str]:
    return [
        f"{name}, {found['duration_s']:.0f} s",
        f"{found['frames_right'] or 0:.2f} of {found['frames_labelled']}",
        f"{len(found['credited'])} of {found['regions_shown']}: {', '.join(found['credited'])}",
        ", ".join(found["wrongly_credited"]) or "none",
        str(found["findings"]),
    ]


def _lesion_rows(pack: Pack, recipe: Recipe, held_out: Sequence[Example]) -> list[list[str]]:
    manifest, attention = pack.manifest, pack.graphs.get(ATTENTION_GRAPH)
    engine = Engine(manifest, CpuBackend(pack.graphs[LIVE_GRAPH]))
    history = History(manifest.over_time, CpuBackend(attention) if attention else None)
    cases = [
        case
        for rows in videos_in(held_out).values()
        for case in play_video([held_out[row] for row in rows], recipe, engine, history)
    ]
    rows = []
    for label in manifest.abilities.lesions:
        if sets := sorted({case.data.name for case in cases if case.true_boxes(label)}):
            members = [case for case in cases if case.data.name in sets]
            figure = estimate(ap50_statistic(members, label), groups_of(members))
            name = f"{title(label)}, on {' and '.join(sets)}"
            rows.append([name, interval(figure), str(figure.n), str(figure.groups)])
    return rows


def _filmed_section(replays: Sequence[Replayed]) -> list[str]:
    def credited(visited: bool) -> str:
        hits = [
            (region in r.credited_s, r.video.name)
            for r in replays
            for region in (r.shown if visited else r.assessable - r.shown)
        ]
        figure = proportion([hit for hit, _ in hits], [exam for _, exam in hits])
        return f"{interval(figure)}, n={figure.n}"

    found = figures(replays)
    rows = (
        ("Visited regions credited", credited(True)),
        ("Skipped regions credited", credited(False)),
        ("False findings a minute", f"{found['findings_a_minute']:.2f}, n={found['findings']}"),
        ("Labelled frames right", f"{found['frames_right']:.2f}"),
    )
    return [
        "## On filmed stills",
        f"{len(replays)} exams, {found['duration_s'] / 60:.0f} minutes in all, by `engines film`. "
        "Each plays held-out, lesion-free stills in anatomical order, with one region skipped. "
        "**They are not video.** The exams share their stills, so the intervals are too narrow.",
        table(("Figure", "Value"), rows),
    ]
