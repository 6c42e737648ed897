"""Results as a person reads them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from appliance.clinical.wording import clock, counted, notices
from appliance.records import narrative
from appliance.records.exam_model import RecordedExam
from appliance.records.tables import Row

_STYLES = {"seen": "green", "not_seen": "bold yellow"}


def _print(*parts: object) -> None:
    Console(markup=False, highlight=False, emoji=False).print(*parts)


def print_exam(exam: RecordedExam) -> None:
    summary = [exam.origin.upper(), exam.type, exam.status, clock(exam.duration_s)]
    summary += ["record only"] * exam.record_only
    _print(f"Exam {exam.id}: {', '.join(summary)}")
    if exam.case:
        _print("; ".join(f"{name} {value}" for name, value in narrative.particulars(exam).items()))
    _print(_sites(exam))
    moments = (f"{clock(time_s)} {words}" for time_s, words in narrative.timeline(exam))
    findings = [*map(narrative.finding, exam.review.findings)]
    findings += [narrative.set_aside(found) for found in exam.findings if found.is_rejected]
    for lines in (
        [narrative.verdict(exam), *narrative.figures(exam)],
        narrative.cautions(exam),
        map(". ".join, findings),
        map(": ".join, narrative.fields(exam).items()),
        [*narrative.grades(exam), *narrative.biopsies(exam), *narrative.notes(exam)],
        [narrative.report_state(exam), *narrative.addenda(exam)],
        moments,
    ):
        if text := "\n".join(lines):
            _print(text + "\n")
    _print("\n".join(notices(exam.origin, exam.grades, exam.pack)) + "\n")


def print_exams(exams: Iterable[RecordedExam], earlier: int) -> None:
    columns = "Id", "Started", "Origin", "Status", "Time", "Sites", "Found"
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for exam in exams:
        counts = Counter(site.state for site in exam.reviewed_sites)
        table.add_row(
            exam.id[:8],
            narrative.when(exam),
            "SIMULATED" if exam.origin == "simulated" else exam.origin,
            "withdrawn" if exam.is_withdrawn else exam.status + "?" * bool(exam.doubts),
            clock(exam.duration_s),
            "/".join(str(counts[state]) for state in ("seen", "not_seen", "not_assessed")),
            str(len(exam.review.findings)),
        )
    _print(table)
    if earlier:
        _print(f"Before these: {counted(earlier, 'exam')}. See --from, --to and --last.")
    _print("Sites: seen/not seen/not assessed. A ? marks a date, start or end in doubt.")
    _print("No findings does not mean normal.")


def print_audit(audit: Row) -> None:
    from appliance.audit.layout import CAUTION
    from appliance.audit.measures import MEASURES, interval, number, target_words

    left_out = ", ".join(f"{count} {reason}" for reason, count in audit["excluded"].items())
    kind = "Recorded" if audit["recordings"] else "Live"
    _print(f"{kind} diagnostic exams: {audit['counted']}. Left out: {left_out or 'none'}.")
    for cohort in audit["cohorts"]:
        heading = f"{cohort['protocol']}, {cohort['mode']}, pack {cohort['pack']}"
        table = Table(
            "Measure", "Figure", "95% interval", "Target", title=heading, box=box.SIMPLE_HEAD
        )
        for measure, name in MEASURES.items():
            found = cohort["all"][0][measure]
            figure = number(measure, found["value"]) if found["n"] else ""
            target = target_words(measure, audit["targets"].get(measure))
            verdict = target and f"{target}: {found['verdict']}"
            table.add_row(name, figure, interval(measure, found), verdict)
        _print(table)
        for row in cohort["histology"]:
            found = row["same_side"]
            agrees = f"{found['value']:.0%} ({interval('same_side', found)})"
            _print(f"{row['name']} agrees with histology on neoplasia: {agrees}. {row['notice']}")
    _print(f"{CAUTION} --out gives these by site, endoscopist and month.")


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


def _sites(exam: RecordedExam) -> Table:
    table = Table("Site", "State", "First seen", "Dwell", "Photo", box=box.SIMPLE_HEAD)
    for site in exam.reviewed_sites:
        still, first_s = site.evidence and site.evidence.still, site.first_seen_s
        first = "" if first_s is None else clock(first_s)
        table.add_row(
            site.title,
            narrative.site_state(site),
            f"still {still}" if still else first,
            "" if site.dwell_s is None else f"{site.dwell_s:.0f} s",
            ", ".join(["stored"] * bool(site.photo) + ["frozen"] * site.frozen),
            style=_STYLES.get(site.state, "dim"),
        )
    return table
