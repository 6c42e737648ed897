"""`replay FOLDER --list CSV` in a terminal: its progress, and what became of each recording."""

import time
import zlib
from collections import Counter
from pathlib import Path

import click

from appliance.cli.options import print_json
from appliance.clinical.wording import counted
from appliance.errors import UserError
from appliance.recordings.batch import QUICK_HZ, Batch, Result
from appliance.recordings.listing import Listed, read_listing
from appliance.records.reader import read_record
from appliance.settings.model import Settings
from appliance.terminal import console, track

_STATES = {
    "imported": "imported", "already": "passed over", "no_exam": "with no exam", "failed": "failed",
}  # fmt: skip


def import_recordings(
    settings: Settings, folder: Path, table: Path, share: str, every_frame: bool, as_json: bool
) -> None:
    listing, began_s = read_listing(table, folder, settings.code_page), time.monotonic()
    if listing.unused:
        console.print(f"Columns not used: {', '.join(listing.unused)}.")
    exams = _share_of(listing.exams, share)
    results: list[Result] = []
    batch = Batch(settings, None if every_frame else QUICK_HZ)
    for result in track(batch.run(exams), "Importing", len(exams)):
        results.append(result)
        if result.state != "already":
            console.print(f"{len(results)}/{len(exams)} {_line(result)}", soft_wrap=True)
    speed = sum(result.duration_s for result in results) / (time.monotonic() - began_s)
    if as_json:
        _print_json(settings, results, listing.unlisted, speed)
    else:
        _print(results, listing.unlisted, speed)
    if failed := [result for result in results if result.state == "failed"]:
        names = ", ".join(file.name for result in failed[:10] for file in result.listed.files)
        raise UserError(
            f"{counted(len(failed), 'recording')} failed ({names}{', ...' * (len(failed) > 10)}); "
            "mend or remove them, and run this again"
        )


def _share_of(exams: list[Listed], share: str) -> list[Listed]:
    """By the accession number, so that an exam's parts stay together whatever the list's order."""
    ours, _, machines = share.partition("/")
    if not (ours.isdecimal() and machines.isdecimal() and 1 <= int(ours) <= int(machines)):
        raise UserError(f"--share {share} names no share; give 2/5 for the second of five")

    def turn(exam: Listed) -> int:
        return zlib.crc32((exam.case.accession or ascii(exam.files[0].name)).encode())

    return [exam for exam in exams if turn(exam) % int(machines) == int(ours) - 1]


def _line(result: Result) -> str:
    names = " + ".join(file.name for file in result.listed.files)
    return f"{names}: {_STATES[result.state]}" + f": {result.words}" * bool(result.words)


def _print(results: list[Result], unlisted: list[Path], speed: float) -> None:
    states = Counter[str](result.state for result in results)
    tally = ", ".join(f"{states[state]} {words}" for state, words in _STATES.items())
    click.echo(f"{tally}." + f" {speed:.0f} times real time." * (speed >= 1))
    for result in results:
        if result.words not in ("", "done before"):
            click.echo(_line(result))
    for file in unlisted:
        click.echo(f"{file.name}: not in the list")
    click.echo("For the figures, run `gastrowatch audit --recordings`.")


def _print_json(
    settings: Settings, results: list[Result], unlisted: list[Path], speed: float
) -> None:
    recordings = [
        {"files": list(map(str, result.listed.files)), "state": result.state}
        | {"reason": result.words or None, "exams": result.exams}
        for result in results
    ]
    brief = {"id", "started_at", "origin", "duration_s", "regions", "sites", "findings"}
    with read_record(settings.data_dir) as record:
        found = (record.exam(exam_id) for result in results for exam_id in result.exams)
        exams = [exam.model_dump(mode="json", include=brief) for exam in found]
    print_json(
        {"recordings": recordings, "unlisted": list(map(str, unlisted))}
        | {"times_real_time": round(speed, 1), "exams": exams}
    )
