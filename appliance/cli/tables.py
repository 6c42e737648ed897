"""Results as a person reads them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from appliance.records.reader import Row
from appliance.wording import character, clock, notices, title

_STYLES = {"seen": "green", "not_seen": "bold yellow"}


def _print(*parts: object) -> None:
    Console(markup=False, highlight=False, emoji=False).print(*parts)


def print_exam(exam: Row) -> None:
    summary = exam["origin"].upper(), exam["status"], clock(exam["duration_s"])
    _print(f"Exam {exam['id']}: {', '.join(summary)}")
    table = Table("Region", "State", "Seen at", "Findings", box=box.SIMPLE_HEAD)
    for region, state in exam["regions"].items():
        seen_at = clock(exam["seen_at_s"][region]) if state == "seen" else ""
        found = _findings(f for f in exam["findings"] if f["region"] == region)
        table.add_row(
            title(region), state.replace("_", " "), seen_at, found, style=_STYLES.get(state, "dim")
        )
    if unplaced := _findings(f for f in exam["findings"] if f["region"] is None):
        table.add_row("Region unsure", "", "", unplaced)
    _print(table)
    for said in exam["characterisations"]:
        _print(f"{character(said)} at {clock(said['time_s'])}, {said['grade']}")
    for cause, name in (("suspended", "suspended"), ("light", "paused for the light")):
        if lengths_s := [
            pause["duration_s"] for pause in exam["pauses"] if pause["cause"] == cause
        ]:
            _print(f"Lesion marks were {name} for {sum(lengths_s):.0f} s.")
    _print("\n".join(notices(exam["origin"], exam["grades"])) + "\n")


def print_exams(exams: list[Row]) -> None:
    columns = "Id", "Started", "Origin", "Status", "Time", "Regions", "Found"
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for exam in exams:
        counts = Counter(exam["regions"].values())
        table.add_row(
            exam["id"][:8],
            exam["started_at"][:16].replace("T", " "),
            "SIMULATED" if exam["origin"] == "simulated" else exam["origin"],
            exam["status"],
            clock(exam["duration_s"]),
            "/".join(str(counts[state]) for state in ("seen", "not_seen", "not_assessed")),
            str(len(exam["findings"])),
        )
    _print(table)
    _print("Regions: seen/not seen/not assessed. No findings does not mean normal.")


def print_stages(result: dict[str, Any]) -> None:
    table = Table("Stage", "Median ms", "p99 ms", box=box.SIMPLE_HEAD)
    for stage, times in result["stages_ms"].items():
        table.add_row(stage, f"{times['p50']:.2f}", f"{times['p99']:.2f}")
    _print(table)


def print_speed(result: dict[str, Any]) -> None:
    latency = result["latency_ms"]
    _print(
        f"{result['frames']} frames at {result['fps']:.0f} FPS "
        f"({result['backend']}, {result['precision']}), "
        f"{result['dropped']} dropped, latency {latency['p50']:.0f} ms (p99 {latency['p99']:.0f})"
    )


def _findings(findings: Iterable[Row]) -> str:
    return ", ".join(f"{title(f['label'])} at {clock(f['time_s'])}" for f in findings)
