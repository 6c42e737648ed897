"""The command that scores packs on labelled video."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import click

from appliance.cli.options import PATH, json_option, print_json
from appliance.clinical.wording import counted, title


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
    from appliance.settings.reading import load_settings
    from engines.scoring.comparison import compare_packs

    settings = load_settings(config, data_dir)
    results = compare_packs(videos, folders or [settings.pack], settings, ungraded, plot)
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
