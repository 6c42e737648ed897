"""The command that scores packs on labelled video."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from appliance.cli.options import PATH, json_option, print_json
from appliance.errors import UserError
from appliance.wording import counted, title

MOST_VIDEOS = 200


@click.command()
@click.argument("videos", type=PATH, nargs=-1, required=True)
@click.option(
    "--pack", "folders", type=PATH, multiple=True, help="A pack to score; may be repeated."
)
@click.option("--ungraded", is_flag=True, help="Turn on regions and lesions that have no grade.")
@click.option(
    "--plot", type=PATH, default="score.png", show_default=True,
    help="The PNG of labels and answers over time.",
)  # fmt: skip
@click.option("--config", type=PATH, envvar="GASTROWATCH_CONFIG", help="A file of settings.")
@click.option("--data-dir", type=PATH, help="The folder that holds the active pack.")
@json_option
def score(
    videos: tuple[Path, ...],
    folders: tuple[Path, ...],
    ungraded: bool,
    plot: Path,
    config: Path | None,
    data_dir: Path | None,
    as_json: bool,
) -> None:
    """Score packs against the from_s,to_s,site CSV beside each video. Nothing is recorded."""
    import os

    from appliance.capture.video import VideoFile
    from appliance.inference.pack import load_pack
    from appliance.settings import load_settings
    from appliance.terminal import track
    from engines.scoring.labels import labels_beside
    from engines.scoring.scores import figures, replay
    from engines.scoring.timeline import timeline

    # All that can be wrong with the input is found before minutes are spent on it.
    if len(videos) > MOST_VIDEOS:
        raise UserError(f"{len(videos)} videos are over the limit of {MOST_VIDEOS}; give fewer")
    if plot.suffix.lower() != ".png" or plot.is_dir() or not os.access(plot.parent, os.W_OK):
        raise UserError(
            f"cannot write {plot}; give --plot a PNG file in a folder that you can write"
        )
    if missing := [video for video in videos if not video.is_file()]:
        raise UserError(f"{missing[0]} is not a file; give each video's path")
    settings = load_settings(config, data_dir)
    labelled = [
        (v, VideoFile(v, settings.capture), labels_beside(v)) for v in dict.fromkeys(videos)
    ]
    for video, source, spans in labelled:
        length_s = (source.frame_count or 0) / (source.rate_hz or 1)
        if 0 < length_s < spans[-1].from_s:
            raise UserError(
                f"{video} lasts {length_s:.0f} s, and a label starts at {spans[-1].from_s:.0f} s; "
                "give times in seconds from its start"
            )
    packs = {pack.title: pack for pack in map(load_pack, folders or [settings.pack])}
    if ungraded:
        packs = {name: replace(p, manifest=p.manifest.on_trial()) for name, p in packs.items()}

    by_pack = {
        name: [replay(*video, pack, settings) for video in track(labelled, f"Scoring {name}")]
        for name, pack in packs.items()
    }
    timeline(by_pack).save(plot)
    results = [
        {"pack": name, "folder": str(packs[name].folder), **figures(replays)}
        | {"videos": [{"file": str(r.video), "origin": r.origin, **figures([r])} for r in replays]}
        for name, replays in by_pack.items()
    ]
    if as_json:
        print_json({"packs": results, "plot": str(plot)})
    else:
        _print(results)
        click.echo(f"Labels and answers over time: {plot}")


def _print(results: list[dict[str, Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False, emoji=False)
    summary = Table("", *(result["pack"] for result in results), box=box.SIMPLE_HEAD)
    columns = list(map(_summary, results))
    for name in columns[0]:
        summary.add_row(name, *(column[name] for column in columns))
    console.print(summary)
    for result in results:
        confusions = Table(
            "Labelled", "Frames", f"Answers of {result['pack']}", box=box.SIMPLE_HEAD
        )
        for label, row in result["confusions"].items():
            frames = sum(row.values())
            shares = (f"{name} {n / frames:.0%}" for name, n in row.items() if n >= 0.005 * frames)
            confusions.add_row(label, str(frames), ", ".join(shares))
        console.print(confusions)
    if any(video["origin"] == "simulated" for video in results[0]["videos"]):
        console.print("SIMULATED or filmed stills are among these: this is not accuracy on video.")


def _summary(result: dict[str, Any]) -> dict[str, str]:
    def regions(names: list[str], total: int) -> str:
        tally = (title(name) + f" ({n})" * (n > 1) for name, n in Counter(names).items())
        return "\n".join([f"{len(names)} of {total}", *tally])

    right, findings = result["frames_right"], counted(result["findings"], "finding")
    return {
        "Labelled frames right": f"{right or 0:.2f} of {result['frames_labelled']}",
        "Labelled regions credited": regions(result["credited"], result["regions_shown"]),
        "Other regions credited": regions(result["wrongly_credited"], result["regions_not_shown"]),
        "Findings a minute": f"{result['findings_a_minute']:.2f} ({findings})",
        "Exams": str(result["exams"]),
    }
