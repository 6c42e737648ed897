"""Words that the monitor, the terminal and exports must agree on."""

from collections.abc import Mapping
from typing import Any

from appliance.language.phrase import Phrase, joined

NOT_A_DEVICE = Phrase("Research software, not a certified medical device.")
NOT_NORMAL = Phrase("No findings does not mean normal.")
SIMULATED_PACK = (
    "SIMULATED pack: its grades come from rendered patients, and are not for real ones."
)
SIMULATED_PACK_MARK = "SIMULATED-"
"""Begins such a pack's title, so that it shows wherever the pack is named."""
SHORTEST_EXAM_S = 7 * 60  # ESGE 2025, from intubation to extubation

_TITLES = {
    "body-retroflexed": "Body, retroflexed",
    "barretts": "Barrett's",
    "altered-anatomy": "Altered anatomy",
    "early-gastric-cancer": "Early gastric cancer",
    "past_pylorus": "Past the pylorus",
}
DOUBTS = {
    "insertion_not_seen": "the insertion was not seen, so the exam may have begun earlier",
    "soon_after_last": "it began soon after the exam before, and may be the same patient's",
    "recognised_late": "it began with over a minute of unknown anatomy",
    "rejoined": "it carried on after a break, and may be two patients'",
    "anatomy_lost": "three minutes of it showed no anatomy that the box knows",
    "withdrawal_not_seen": "the withdrawal was not seen, so the exam may have gone on",
}
_NO_LESIONS = ("regions", "stations", "presence")
_EXPECTED_LESIONS = ("polyp", "neoplasia", "barretts", "early-gastric-cancer")


def title(name: str) -> str:
    return _TITLES.get(name, name[:1].upper() + name[1:])


def term(name: str) -> Phrase:
    """A region, a lesion or a type of exam, for the monitor."""
    return Phrase(title(name))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def percent(chance: float) -> str:
    """Never 100%, which rounding alone would claim."""
    return f"{min(chance, 0.99):.0%}"


def character(said: Mapping[str, Any]) -> str:
    """A characterisation in one line."""
    number, chance = said["finding"], [percent(said["confidence"])]
    if said["answer"] != said["likeliest"]:
        chance.append(Phrase(said["likeliest"]))
    return Phrase(
        "{subject}, {task}: {answer} ({chance})",
        subject=Phrase("Finding {number}", number=number) if number else Phrase("View"),
        task=Phrase(said["task"]),
        answer=Phrase(said["answer"]),
        chance=joined(chance, " "),
    )


def clock(seconds: float) -> str:
    return f"{int(seconds // 60):02}:{int(seconds % 60):02}"


def lesion_scope(grades: Mapping[str, str]) -> str:
    """What is and is not looked for, so that no findings never reads as normal."""
    on = [n for n, grade in grades.items() if grade != "off" and n not in _NO_LESIONS]
    off = [term(name) for name in _EXPECTED_LESIONS if name not in on]
    return Phrase(
        "Looks for: {lesions}. Does not look for: {others}.",
        lesions=joined(map(term, on), ", ") or Phrase("no lesions"),
        others=joined([*off, Phrase("other disease")], ", "),
    )


def notices(origin: str, grades: Mapping[str, str], pack: str) -> list[str]:
    experimental = ", ".join(name for name, grade in grades.items() if grade == "experimental")
    return [
        *(["SIMULATED: a rendered phantom, not a patient."] if origin == "simulated" else []),
        *([SIMULATED_PACK] if pack.startswith(SIMULATED_PACK_MARK) else []),
        *([f"EXPERIMENTAL: {experimental}."] if experimental else []),
        lesion_scope(grades),
        NOT_NORMAL,
        NOT_A_DEVICE,
    ]
