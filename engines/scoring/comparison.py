"""Scores several packs on the same labelled videos."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from appliance.capture.video import VideoFile
from appliance.errors import UserError
from appliance.files import require_writable
from appliance.inference.pack import load_pack
from appliance.settings.model import Settings
from appliance.terminal import track
from engines.scoring.labels import Span, labels_beside
from engines.scoring.scores import figures, replay
from engines.scoring.timeline import timeline

MOST_VIDEOS = 200


def compare_packs(
    videos: Sequence[Path], folders: Sequence[Path], settings: Settings, ungraded: bool, plot: Path
) -> list[dict[str, Any]]:
    """Returns each pack's figures, and draws their answers over time in `plot`."""
    # All that can be wrong with the input is found before minutes are spent on it.
    if len(videos) > MOST_VIDEOS:
        raise UserError(f"{len(videos)} videos are over the limit of {MOST_VIDEOS}; give fewer")
    require_writable(plot, ".png")
    labelled = [_open_labelled(video, settings) for video in dict.fromkeys(videos)]
    packs = {pack.title: pack for pack in map(load_pack, folders)}
    if ungraded:
        packs = {n: replace(p, manifest=p.manifest.with_all_outputs_on()) for n, p in packs.items()}
    by_pack = {
        name: [replay(*video, pack, settings) for video in track(labelled, f"Scoring {name}")]
        for name, pack in packs.items()
    }
    timeline(by_pack).save(plot)
    return [
        {"pack": name, "folder": str(packs[name].folder), **figures(replays)}
        | {"videos": [{"file": str(r.video), "origin": r.origin, **figures([r])} for r in replays]}
        for name, replays in by_pack.items()
    ]


def _open_labelled(video: Path, settings: Settings) -> tuple[Path, VideoFile, Sequence[Span]]:
    if not video.is_file():
        raise UserError(f"{video} is not a file; give each video's path")
    source, spans = VideoFile(video, settings.capture), labels_beside(video)
    length_s = (source.frame_count or 0) / (source.rate_hz or 1)
    if 0 < length_s < spans[-1].from_s:
        raise UserError(
            f"{video} lasts {length_s:.0f} s, and a label starts at {spans[-1].from_s:.0f} s; "
            "give times in seconds from its start"
        )
    return video, source, spans
