"""The audit as headings, tables and plots, so that the page and the PDF say the same."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from appliance.audit import plots
from appliance.audit.agreement import AGREEMENTS
from appliance.audit.measures import MEASURES, MEDIANS, interval, number, target_words
from appliance.clinical.histology import diagnosis_title
from appliance.clinical.identity import readable_name
from appliance.clinical.wording import NOT_A_DEVICE, counted, title
from appliance.records.tables import Row

NAMES = MEASURES | AGREEMENTS
USUAL_MEASURE = "seven_minutes"
CAUTION = (
    "The pack misses sites that were inspected and credits some that were not, so its figures "
    "measure the pack as much as the doctor. Judge practice by times and by reviewed exams, "
    "and remember that exams chosen for review may not be typical."
)
READING = (
    "Each figure has its 95% interval, and a target is met or not met only if all of that interval "
    "says so. n counts exams, or for site figures the assessable sites."
)
PLOT_KEY = "Upright lines are 95% intervals, and the dashed line is the target."
FUNNEL_KEY = (
    "The level line is the unit's rate. By chance alone, at most 1 endoscopist in 20 lies outside "
    "the inner curves, and 1 in 500 outside the outer. Their patients may differ too."
)
_HISTOLOGY_KEY = (
    "Against histology, n counts jars with both diagnoses. Only what was biopsied is here, and the "
    "record cannot tell whether an optical diagnosis was made blind."
)
_GROUPINGS = {
    "endoscopist": "By endoscopist", "month": "By month", "site": "By site",
    "histology": "Against histology",
}  # fmt: skip


@dataclass(frozen=True)
class Cell:
    words: str
    small: str = ""
    verdict: str = ""
    exams: Mapping[str, str] | None = None
    """Which exams it is of."""


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Detail:
    """Of one cohort."""

    heading: str
    exams: Mapping[str, str]
    trends: list[plots.Plot]
    funnel_measure: str
    funnel: plots.Plot | None
    tables: list[Table]
    notes: list[str]


@dataclass(frozen=True)
class Section:
    """Of one pack and protocol, with its record-only exams beside its guided ones."""

    heading: str
    summary: Table
    details: list[Detail]


def opening(audit: Row) -> list[str]:
    days = [f"{word} {audit[word]}" for word in ("from", "to") if audit[word]]
    left_out = ", ".join(f"{count} {reason}" for reason, count in audit["excluded"].items())
    kind = "recorded" if audit["recordings"] else "live"
    scope = ", ".join([counted(audit["counted"], f"{kind} diagnostic exam"), *days])
    return [f"{scope}. Left out: {left_out or 'none'}.", READING, f"{CAUTION} {NOT_A_DEVICE}"]


def sections(audit: Row, measure: str) -> Iterator[Section]:
    """`measure` is the one to plot."""
    alike: dict[tuple[str, str], list[Row]] = {}
    for cohort in audit["cohorts"]:
        alike.setdefault((cohort["protocol"], cohort["pack"]), []).append(cohort)
    for (protocol, pack), cohorts in alike.items():
        cohorts.sort(key=lambda cohort: cohort["mode"] == "guided")
        details = [_detail(cohort, measure, audit["targets"]) for cohort in cohorts[::-1]]
        yield Section(
            f"{protocol}, by the pack {pack}", _summary(cohorts, audit["targets"]), details
        )


def _summary(cohorts: Sequence[Row], targets: Mapping[str, float]) -> Table:
    rows = [
        [
            Cell(name, target_words(measure, targets.get(measure))),
            *(_figure(cohort["all"][0], measure, {"cohort": cohort["id"]}) for cohort in cohorts),
        ]
        for measure, name in MEASURES.items()
    ]
    return Table(["Measure and target", *map(_mode_words, cohorts)], rows)


def _mode_words(cohort: Row) -> str:
    return f"{title(cohort['mode'])}: {counted(cohort['all'][0]['exams'], 'exam')}"


def _detail(cohort: Row, measure: str, targets: Mapping[str, float]) -> Detail:
    rated = USUAL_MEASURE if measure in MEDIANS else measure
    notes = [f"{row['name']}: {_pairs(row)}. {row['notice']}" for row in cohort["histology"]]
    return Detail(
        _mode_words(cohort),
        {"cohort": cohort["id"]},
        plots.trends(cohort, measure, targets.get(measure)),
        rated,
        plots.funnel(cohort, rated, targets.get(rated)),
        [_table(cohort, by) for by in _GROUPINGS if cohort[by]],
        [*notes, _HISTOLOGY_KEY] if notes else [],
    )


def _pairs(row: Row) -> str:
    return "; ".join(
        f"{pair['jars']} called {pair['called']} proved {diagnosis_title(pair['diagnosis'])}"
        for pair in row["pairs"]
    )


def _table(cohort: Row, by: str) -> Table:
    shown = [measure for measure in NAMES if measure in cohort[by][0]]

    def cells(row: Row) -> list[Cell]:
        exams = {"cohort": cohort["id"], "caller" if by == "histology" else by: row["name"]}
        name = readable_name(row["name"]) if by == "endoscopist" else row["name"]
        count = counted(row["exams"], "exam") * (by != "site")
        return [Cell(name, count), *(_figure(row, measure, exams) for measure in shown)]

    return Table([_GROUPINGS[by], *(NAMES[m] for m in shown)], list(map(cells, cohort[by])))


def _figure(row: Row, measure: str, exams: Mapping[str, str]) -> Cell:
    if not (found := row[measure])["n"]:
        return Cell("", "n=0")
    words, verdict = number(measure, found["value"]), found.get("verdict", "")
    return Cell(words, interval(measure, found), verdict, {**exams, "measure": measure})
