"""Results as a person reads them."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from appliance.records.schema import Row
from appliance.wording import DOUBTS, character, clock, notices, title

_STYLES = {"seen": "green", "not_seen": "bold yellow"}
_SEVEN_MINUTES = {True: "at least", False: "under", None: "not comparable with"}


def _print(*parts: object) -> None:
    Console(markup=False, highlight=False, emoji=False).print(*parts)


def print_exam(exam: Row) -> None:
    summary = [exam["origin"].upper(), exam["type"], exam["status"], clock(exam["duration_s"])]
    summary += ["record only"] * exam["record_only"]
    _print(f"Exam {exam['id']}: {', '.join(summary)}")
    _print(_sites(exam))
    _print("\n".join(_figures(exam)))
    for found in exam["findings"]:
        place = title(found["region"] or "region unsure")
        _print(f"{title(found['label'])} at {clock(found['time_s'])}. {place}.")
    for said in exam["characterisations"]:
        _print(f"{character(said)} at {clock(said['time_s'])}, {said['grade']}")
    for cause, name in (("suspended", "suspended"), ("light", "paused for the light")):
        if lengths_s := [
            pause["duration_s"] for pause in exam["pauses"] if pause["cause"] == cause
        ]:
            _print(f"Lesion marks were {name} for {sum(lengths_s):.0f} s.")
    _print("\n".join(notices(exam["origin"], exam["grades"])) + "\n")


def print_exams(exams: list[Row]) -> None:
    columns = "Id", "Started", "Origin", "Status", "Time", "Sites", "Found"
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for exam in exams:
        counts = Counter(site["state"] for site in exam["protocol"]["sites"])
        table.add_row(
            exam["id"][:8],
            exam["started_at"][:16].replace("T", " "),
            "SIMULATED" if exam["origin"] == "simulated" else exam["origin"],
            exam["status"] + "?" * bool(exam["doubts"]),
            clock(exam["duration_s"]),
            "/".join(str(counts[state]) for state in ("seen", "not_seen", "not_assessed")),
            str(len(exam["findings"])),
        )
    _print(table)
    _print("Sites: seen/not seen/not assessed. A ? marks a start or an end to review.")
    _print("No findings does not mean normal.")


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


def _sites(exam: Row) -> Table:
    table = Table("Site", "State", "First seen", "Dwell", "Photo", box=box.SIMPLE_HEAD)
    for site in exam["protocol"]["sites"]:
        evidence, first_s = site["evidence"] or {}, site["first_seen_s"]
        first = "" if first_s is None else clock(first_s)
        table.add_row(
            site["title"],
            "confirmed" if evidence.get("by") == "endoscopist" else site["state"].replace("_", " "),
            f"still {evidence['still']}" if "still" in evidence else first,
            "" if site["dwell_s"] is None else f"{site['dwell_s']:.0f} s",
            ", ".join(["stored"] * bool(site["photo"]) + ["frozen"] * site["frozen"]),
            style=_STYLES.get(site["state"], "dim"),
        )
    return table


def _figures(exam: Row) -> Iterator[str]:
    protocol, times = exam["protocol"], exam["times"]
    yield f"{protocol['title']}: seen {protocol['summary']}."
    if protocol["assessable"]:
        share = f"{protocol['blind_spots']} of {protocol['assessable']} assessable"
        yield f"Blind spots: {share} ({protocol['blind_spot_rate']:.0%})."
    if times:
        verdict = _SEVEN_MINUTES[times["meets_7_minutes"]]
        organs = ", ".join(f"{name} {clock(s)}" for name, s in times["organs_s"].items())
        yield f"Time inside {clock(times['inside_s'])}, {verdict} ESGE's 7 minutes: {organs}."
        yield f"Clear view {clock(times['clear_view_s'])}, gaps {clock(times['gaps_s'])}."
    for prompt in exam["prompts"]:
        yield f"Prompt at {clock(prompt['time_s'])}. {prompt['words']}."
    for doubt in exam["doubts"]:
        yield f"Review {clock(doubt['time_s'])}: {DOUBTS[doubt['cause']]}."
