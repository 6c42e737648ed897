"""What came of adapting a pack, for the terminal and for its card."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from appliance.clinical.wording import NOT_A_DEVICE, SIMULATED_PACK, counted, lesion_scope, title
from appliance.inference.installing import reasons_to_keep
from appliance.inference.manifest import Manifest
from engines.adapting.judging import what_grades_need
from engines.evaluation.card import CARD, PLOTS, card_text, figures_table, table
from engines.evaluation.plots import plot
from engines.evaluation.results import Results


@dataclass(frozen=True)
class AdaptedPack:
    manifest: Manifest
    old: Manifest
    results: Results
    taught: Sequence[str]
    """The outputs that the unit's labels were for."""
    patients: Mapping[str, int]
    warnings: Sequence[str]

    @property
    def needs(self) -> list[str]:
        evidence = self.manifest.evidence
        return [line for name in self.taught for line in what_grades_need(name, evidence.get(name))]


def summary(pack: AdaptedPack) -> list[str]:
    """Paragraphs of Markdown."""
    manifest, patients = pack.manifest, pack.patients
    ungraded = [name for name in pack.taught if manifest.grades[name] == "off"]
    reasons = reasons_to_keep(pack.old, manifest)
    paragraphs = [
        f"**{SIMULATED_PACK}**" * bool(manifest.simulated),
        f"It learnt from {counted(patients['training'], 'patient')}, chose its thresholds on "
        f"{patients['choosing']}, and was judged on {patients['held_out']}.",
        table(("Output", "Old grade", "New grade", "Measure", "Old", "New", "On"), _rows(pack)),
        f"**It earns no grade for {', '.join(ungraded)}, so the box would not show that.**"
        * bool(ungraded),
        "\n".join(f"- {line}" for line in pack.needs),
        f"`engines install` would refuse it: {'; '.join(reasons)}." * bool(reasons),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def _rows(pack: AdaptedPack) -> Iterator[tuple[str, ...]]:
    manifest = pack.manifest
    assert manifest.adaptation
    for output, grade in manifest.grades.items():
        start = title(output), pack.old.grades.get(output, "off"), grade
        if found := manifest.adaptation.comparison.get(output):
            on = f"{counted(found.frames, 'still')} of {counted(found.patients, 'patient')}"
            yield *start, found.measure, f"{found.old:.2f}", f"{found.new:.2f}", on
        elif output in pack.taught:
            yield *start, "not compared", "", "", ""
        elif grade != "off":
            yield *start, "unchanged", "", "", ""


def write_card(pack: AdaptedPack, folder: Path) -> None:
    manifest, quantization = pack.manifest, pack.manifest.quantization
    assert manifest.adaptation
    on = ", ".join(manifest.abilities.regions) or "none"
    sections = [
        f"{lesion_scope(manifest.grades)} {NOT_A_DEVICE} The weights are {manifest.licence}.",
        f"Adapted from `{manifest.adaptation.base}`. An output marked unchanged comes from that "
        "pack's own layers, and keeps its evidence. The new layers decide as FP32 does on "
        f"{quantization['agreement']:.1%} of {quantization['frames']:.0f} pictures, with "
        f"{quantization['float_layers']:.0f} of them in float. Regions that are on: {on}.",
        *summary(pack),
    ]
    if pack.results.figures:
        sections += ["## On the held-out patients", figures_table(pack.results)]
    if pack.results.tests:
        sections.append(f"![Regions confused, ROC curves and calibration]({PLOTS})")
        plot(pack.results, folder / PLOTS)
    limits = "\n".join(f"- {title(warning)}." for warning in pack.warnings)
    text = card_text(f"Pack `{manifest.name}`", sections, manifest.training_data, limits)
    (folder / CARD).write_text(text, encoding="utf-8")
