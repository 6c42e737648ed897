"""Readers for sets that give each picture a class."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from appliance.spreadsheet import read_table
from engines.data.example import REPORTING_FOLD, Entry
from engines.data.label_files import images_under

_RATERS = ("fg1 (team a)", "fg2 (team a)", "g1 (team b)", "g2 (team b)")

GASTROHUN_NAMES = {"OTHERCLASS": "no-station"}

HYPERKVASIR_NAMES = {
    "pylorus": "antrum",
    "retroflex-stomach": "retroflexed",
    **dict.fromkeys(("z-line", "esophagitis-a", "esophagitis-b-d"), "oesophagus"),
    **dict.fromkeys(("barretts", "barretts-short-segment"), "oesophagus barretts"),
    "lower-gi-tract": "colon polyp",
}

GASTROVISION_NAMES = {
    "Pylorus": "antrum",
    "Normal stomach": "stomach",
    "Gastric polyps": "stomach polyp",
    "Duodenal bulb": "duodenum",
    "Barrett's esophagus": "oesophagus barretts",
    **dict.fromkeys(
        (
            "Normal esophagus", "Esophagitis", "Esophageal varices",
            "Gastroesophageal_junction_normal z-line",
        ),
        "oesophagus",
    ),
    **dict.fromkeys(
        (
            "Cecum", "Colon diverticula", "Ileocecal valve", "Mucosal inflammation large bowel",
            "Normal mucosa and vascular pattern in the large bowel", "Retroflex rectum",
            "Small bowel_terminal ileum",
        ),
        "colon",
    ),
    **dict.fromkeys(
        (
            "Colon polyps", "Colorectal cancer", "Dyed-lifted-polyps", "Dyed-resection-margins",
            "Resected polyps", "Resection margins",
        ),
        "colon polyp neoplasia",
    ),
    # These occur anywhere in the gut.
    **dict.fromkeys(
        ("Accessory tools", "Angiectasia", "Blood in lumen", "Erythema", "Ulcer"),
        "polyp neoplasia barretts",
    ),
}  # fmt: skip


def read_folders(root: Path) -> Iterator[Entry]:
    for file in images_under(root):
        yield Entry(file, classes=file.relative_to(root).parts[-2:-1])


def read_hyperkvasir(root: Path) -> Iterator[Entry]:
    for file in images_under(root):
        if "lower-gi-tract" in file.parts:
            yield Entry(file, classes=("lower-gi-tract",))
        elif "upper-gi-tract" in file.parts:
            yield Entry(file, classes=(file.parent.name,))


def read_gastrohun(root: Path) -> Iterator[Entry]:
    """The official test split is fold 0 and its validation split fold 1."""
    table = root / "official_splits" / "image_classification.csv"
    for row in read_table(table, "num patient", "filename", "set_type", *_RATERS):
        ratings = tuple(row[rater] for rater in _RATERS)
        votes = Counter(ratings)
        majority = tuple(name for name, count in votes.items() if count == max(votes.values()))
        patient = row["num patient"]
        fold = {"Test": REPORTING_FOLD, "Validation": 1}.get(row["set_type"], 2 + int(patient) % 3)
        file = root / "Labeled Images" / patient / row["filename"]
        yield Entry(file, classes=majority, group=patient, fold=fold, ratings=ratings)
