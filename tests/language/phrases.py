"""Every phrase that the monitor can say."""

from pathlib import Path

from babel.messages.extract import extract_from_dir

import appliance
from appliance.clinical.anatomy import LESION_LABELS, REGIONS
from appliance.clinical.protocol import load_protocol
from appliance.clinical.wording import title
from appliance.exam.mean_answer import UNCERTAIN
from appliance.settings.model import EXAM_TYPES
from tests.overlay.screens import PROTOCOLS

_TERMS = *REGIONS, *LESION_LABELS, *EXAM_TYPES, "early-gastric-cancer", "past_pylorus", UNCERTAIN


def phrases():
    found = extract_from_dir(Path(appliance.__file__).parent, keywords={"Phrase": (1,)})
    written = [message for _, _, message, *_ in found]
    sites = [site.title for name in PROTOCOLS for site in load_protocol(name).sites]
    return list(dict.fromkeys([*written, *map(title, _TERMS), UNCERTAIN, *sites]))
