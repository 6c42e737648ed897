"""The model card: what a pack may do, on what evidence, and from whose data."""

import math
from collections.abc import Iterable, Sequence

from appliance.clinical.wording import NOT_A_DEVICE, lesion_scope
from appliance.inference.manifest import Credit, Manifest
from engines.evaluation.results import Results, Test
from engines.evaluation.statistics import Figure, diagnostic_figures

CARD, PLOTS = "README.md", "evaluation.png"

_PUBLISHED = {
    "Regions: accuracy": "0.88 over 6 sites (Ding 2021)",
    "Regions: recall": "0.88 site sensitivity (Wu 2019)",
    "Stations: macro-F1 with OTHERCLASS": "0.883, ConvNeXt-L on the full set (Bravo 2025)",
    "Polyp: AP50 on gastric-polyps": "0.904, on a split that appears to share exams (Zhang 2019)",
    "Neoplasia: recall": "0.92 at PPV 0.31, for gastric cancer (Hirasawa 2018)",
}


def card_text(title: str, sections: Sequence[str], data: Iterable[Credit], limits: str) -> str:
    """Any kind of card: its own sections, then whose data it learnt from, then its limits."""
    rows = ((c.name, str(c.frames), c.makers, c.licence) for c in data)
    parts = [f"# {title}", *sections, "## Training data"]
    parts.append(table(("Set", "Pictures", "Makers", "Terms"), rows))
    parts += ["## Limits", limits.strip()] if limits.strip() else []
    return "\n\n".join(parts) + "\n"


def model_card(
    manifest: Manifest,
    results: Results,
    folds: str,
    prevalence: float,
    notes: str,
    video_sections: Sequence[str],
) -> str:
    quantization = manifest.quantization
    by_group = {name: test.by_group() for name, test in results.tests.items()}
    sections = [
        f"{lesion_scope(manifest.grades)} {NOT_A_DEVICE} The weights are {manifest.licence}.",
        f"Two `{manifest.backbone}` branches in INT8, on a picture of {manifest.input_size} px: "
        "one for the scene and one for lesions. The heads give float scores, "
        f"and {quantization['float_layers']:.0f} layers stay in float. It decides as FP32 does "
        f"on {quantization['agreement']:.1%} of {quantization['frames']:.0f} frames "
        "outside fold 0.",
        "## Grades",
        table(
            ("Output", "Grade", "Threshold", "Groups", "Known patients", "Classes off"),
            _grades(manifest),
        ),
        *video_sections,
        "## On stills",
        f"{folds.capitalize()}, real frames only, through the INT8 graph and the appliance's own "
        "preprocessing. Brackets are 95% intervals, bootstrapped by group; a proportion's is never "
        'narrower than Wilson\'s. "No spread" means too few errors to resample, not certainty. '
        "A mark is right when it overlaps a lesion by 0.3 (intersection over union); AP50 asks for "
        "0.5. Published figures come from other, larger test sets: they give the scale, and are no "
        "like-for-like comparison.",
        figures_table(results),
        f"![Regions confused, ROC curves and calibration]({PLOTS})",
        "## Per frame",
        f"PPV, NPV and accuracy are at a prevalence of {prevalence:.0%}. "
        "A frame is called positive for a lesion when it carries any mark of that label.",
        tests_table(results.tests, prevalence),
        "## Per patient",
        "A group stands for the patient where none is known, and is positive if any frame is.",
        tests_table(by_group, prevalence),
    ]
    return card_text(f"Pack `{manifest.name}`", sections, manifest.training_data, notes)


def figures_table(results: Results) -> str:
    rows = (
        (name, interval(figure), str(figure.n), str(figure.groups), _PUBLISHED.get(name, ""))
        for name, figure in results.figures.items()
    )
    return table(("Figure", "Value", "n", "Groups", "Published"), rows)


def _grades(manifest: Manifest) -> Iterable[Sequence[str]]:
    for output, grade in manifest.grades.items():
        threshold, evidence = f"{manifest.thresholds[output]:g}", manifest.evidence.get(output)
        if evidence is None:
            yield output, "off", threshold, "0", "0", "all"
        else:
            off = ", ".join(sorted(set(evidence.classes) - set(evidence.classes_on))) or "none"
            counts = str(evidence.groups), str(evidence.patients)
            yield output, grade, threshold, *counts, "all" if grade == "off" else off


def tests_table(tests: dict[str, Test], prevalence: float) -> str:
    columns = [
        diagnostic_figures(t.truth, t.scores, t.called, t.groups, prevalence)
        for t in tests.values()
    ]

    def cell(name: str, figure: Figure) -> str:
        return interval(figure) + (
            f", n={figure.n}" if name in ("Sensitivity", "Specificity") else ""
        )

    names = columns[0] if columns else ()
    return table(("", *tests), ((n, *(cell(n, column[n]) for column in columns)) for n in names))


def interval(figure: Figure, digits: int = 2) -> str:
    if math.isnan(figure.value):
        return "undefined"
    value, low, high = (f"{x:.{digits}f}" for x in (figure.value, figure.low, figure.high))
    spread = "no spread" if figure.low == figure.high else f"{low}, {high}"
    return f"{value} [{spread}]".replace("inf", "∞")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |" for line in lines
    )
