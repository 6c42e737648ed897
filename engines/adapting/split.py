"""Shares a unit's patients among training, choosing thresholds, and grading."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from appliance.clinical.anatomy import SITE_REGIONS
from appliance.files import sha256
from engines.adapting.labelled import Labelled, teaches_sites
from engines.data.example import REPORTING_FOLD, Example
from engines.data.near_duplicates import near_duplicates

FEW = 5
_CHOOSING_FOLD = 1
_FEWEST_CHOOSING, _MOST_CHOOSING = 3, 25


@dataclass(frozen=True)
class Split:
    training: list[Example]
    choosing: list[Example]
    held_out: list[Example]
    """Only pictures that may grade."""
    repeats: int
    """Held-out pictures that were left out, since training has their like."""

    @property
    def borrowed(self) -> set[str]:
        """The marks of patients who would be held out, but were needed for a rare class."""
        return {mark_of(e.group) for e in self.training if e.fold == REPORTING_FOLD}


def mark_of(patient: str) -> str:
    """Enough to know a patient again, and too short to tell who it is."""
    return sha256(patient.encode())[:4]


def site_class(example: Example) -> list[str]:
    regions = {SITE_REGIONS.get(site, "colon") for site in example.allowed("site")}
    return ["+".join(sorted(regions))] * teaches_sites(example)


def counts(examples: Iterable[Example], classes: Callable[[Example], list[str]]) -> Counter[str]:
    return Counter(name for example in examples for name in set(classes(example)))


def split(
    labelled: Labelled, classes: Callable[[Example], list[str]], learnt_from: Collection[str]
) -> Split:
    """A patient's fold is by their name alone, so that a later pack holds out the same patients."""
    patients = defaultdict[str, list[Example]](list)
    for example in labelled.examples:
        patients[example.group].append(example)

    def of_fold(fold: int) -> list[str]:
        return sorted(name for name, own in patients.items() if own[0].fold == fold)

    def pictures(names: Iterable[str]) -> list[Example]:
        return [example for name in names for example in patients[name]]

    held = [name for name in of_fold(REPORTING_FOLD) if mark_of(name) not in learnt_from]
    choosing = of_fold(_CHOOSING_FOLD)[:_MOST_CHOOSING]
    trained = counts(pictures(patients.keys() - {*held, *choosing}), classes)
    for names in (choosing, held):
        for name in list(names):
            own = counts(patients[name], classes)
            if any(trained[kind] < FEW for kind in own):
                names.remove(name)
                trained += own
    choosing *= len(choosing) >= _FEWEST_CHOOSING
    training = pictures(name for name in patients if name not in {*held, *choosing})
    grading = [example for example in pictures(held) if example.source in labelled.may_grade]
    seen = _seen_in(grading, [*training, *pictures(choosing)])
    unseen = [example for number, example in enumerate(grading) if number not in seen]
    return Split(training, pictures(choosing), unseen, len(seen))


def _seen_in(grading: Sequence[Example], others: Sequence[Example]) -> set[int]:
    pairs = near_duplicates([*grading, *others]) if grading else ()
    return {first for first, second in pairs if first < len(grading) <= second}
