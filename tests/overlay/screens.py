"""Every state of the screen, reached by playing exams. Run it to save them for a look.

python -m tests.overlay.screens FOLDER [LANGUAGE]
"""

import sys
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

import cv2

from appliance import bundled
from appliance.clinical.anatomy import STATION_REGIONS, STATIONS
from appliance.clinical.identity import Identity
from appliance.clinical.protocol import load_protocol
from appliance.exam.events import Characterised, Press
from appliance.exam.health import BARS, UNCHANGED, Health
from appliance.exam.observation import Observation, Signal
from appliance.exam.photo_choice import Shot
from appliance.inference.characterisation import ShownAnswer
from appliance.language.catalogue import load_language
from appliance.language.phrase import Phrase
from appliance.media.gallery import Thumbnail
from appliance.overlay.painter import Painter
from appliance.overlay.picture_area import fitted
from appliance.overlay.scene import Scene
from appliance.overlay.setup import Setup
from tests.exam.scripts import play
from tests.fakes import ABILITIES, ASSESSABLE, GRADES, inside, mucosa

PROTOCOLS = sorted(path.stem for path in bundled.PROTOCOLS.glob("*.toml"))
WITH_STATIONS = replace(ABILITIES, stations=dict.fromkeys(STATIONS, 0.7))
PATIENT = Identity(
    accession="A-1042", patient_id="P-77", patient_name="Test^Patient=試験^患者", sex="F",
    birth_date=date(1961, 3, 14),
)  # fmt: skip
PEDAL_OFFLINE = Phrase("The {part} at {path} is offline", part=Phrase("pedal"), path="/dev/ttyUSB1")


@cache
def picture():
    return cv2.resize(mucosa(), fitted((1250, 1080)))


def setup_for(language="en", **changes):
    abilities = replace(ABILITIES, experimental=frozenset({"polyp"}))
    setup = Setup("simulated", GRADES, abilities, True, True, True, sydney=True)
    return replace(setup, language=load_language(language), **changes)


def _at(station):
    return lambda t: inside(t, STATION_REGIONS[station], stations={station: 0.99}), 4


def _thumbnails(sites):
    shots = [Shot(0, 0, finding=1), Shot(0, 0, "antrum", station="A1", occasion="freeze")]
    shots += [Shot(0, 0, region) for region in ASSESSABLE if sites.outputs[region] == "seen"]
    shots += [Shot(0, 0, station=name) for name in STATIONS if sites.outputs[name] == "seen"]
    small = cv2.resize(mucosa(), (300, 256))
    return tuple(Thumbnail(shot, small[:, :256] if shot.finding else small) for shot in shots)


def scenes(protocol, abilities=ABILITIES):
    """By name, each with whether it has a picture."""
    slip = Press("exam", may_be_a_slip=True)
    way_in = [("outside", 1), Press("case", "A-1041"), ("oesophagus", 4), ("body", 4)]
    stations = [_at(name) for name in ("A3", "L3", "G3", "G2", "P2", "A1", "G1")]
    antrum = [*way_in, *stations * bool(abilities.stations), ("antrum", 3), ("polyp", 3)]
    beyond = [*antrum, ("antrum", 1), ("duodenum", 4)]
    back = [*beyond, Press("confirm"), ("duodenum", 4), ("antrum", 3), ("incisura", 4), ("body", 3)]
    out = [*back, ("body", 30), ("oesophagus", 3)]
    ended = [*out, ("oesophagus", 20), ("outside", 32)]
    scripts = {
        "ready": [("outside", 1)],
        "standing by": [("colon", 5)],
        "way in": way_in,
        "finding": [*antrum[:-1], ("polyp", 1)],
        "bookmark": [*antrum, Press("bookmark"), ("polyp", 0.2)],
        "holding": [*antrum, Press("dismiss"), Press("holding", "undo"), ("antrum", 0.4)],
        "biopsy": [*antrum, Press("biopsy"), ("blur", 1)],
        "poor view": [*antrum, ("foam", 3)],
        "past the pylorus": beyond,
        "choosing": [
            *beyond,
            Press("confirm"),
            Press("confirm"),
            Press("confirm"),
            ("duodenum", 1),
        ],
        "reminder": back,
        "at the cardia": out,
        "asked to end": [*back, slip, ("body", 1)],
        "ended inside": [*back, slip, slip, ("body", 4)],
        "refused": [("outside", 1), Press("bookmark"), ("outside", 0.4)],
        "muted therapy": [*antrum, Press("mute"), Press("type", "therapeutic"), ("antrum", 4)],
        "on hold": [*antrum, ("dark", 12)],
        "withdrawn": [*ended[:-1], ("outside", 3)],
        "ended": ended,
        "next case": [*ended, Press("case", "A-1042"), ("outside", 4)],
        "bars in an exam": [*antrum, ("bars", 1)],
    }
    found = {}
    for name, script in scripts.items():
        exam, _ = play(script, 5, abilities, protocol=load_protocol(protocol))
        view, seen = exam.view, exam.on_route
        health = Health(video=None if seen.has_picture else BARS)
        photos = _thumbnails(view.completeness)
        scene = Scene(view, seen, None, None, health, 0, thumbnails=photos, saved=True)
        found[name] = scene, seen.has_picture

    def vary(name, of, has_picture=True, **changes):
        found[name] = replace(found[of][0], **changes), has_picture

    said = Characterised(0, "neoplastic", "experimental", "", 1, None, "uncertain", "B1", 0.6, 3)
    no_scope = {"seen": Observation(0, Signal.BARS), "health": Health(video=BARS)}
    vary("no scope", "ready", False, **no_scope, console="https://10.0.0.5:8470")
    vary("not yet saved", "ended", saved=False, console="https://10.0.0.5:8470")
    vary("unlisted case", "next case", patient=Identity(accession="A-1042"))
    vary("next case", "next case", patient=PATIENT)
    vary("pedal offline", "way in", health=Health(pedal=PEDAL_OFFLINE))
    vary("long freeze", "way in", health=Health(UNCHANGED), seen=inside(0, signal=Signal.FROZEN))
    vary("characterised", "finding", answers_shown=(ShownAnswer(said, None),) * 2, magnified=True)
    found["stalled"] = found["finding"][0].stalled(), True
    return found


def _save(folder, language):
    folder.mkdir(parents=True, exist_ok=True)
    for protocol in PROTOCOLS:
        for pack, abilities in (("starter", ABILITIES), ("stations", WITH_STATIONS)):
            painter = Painter(setup_for(language))
            for name, (scene, has_picture) in scenes(protocol, abilities).items():
                pixels = painter.draw(scene, picture() if has_picture else None).pixels
                cv2.imwrite(str(folder / f"{protocol} {pack} {name}.png"), pixels)


if __name__ == "__main__":
    _save(Path(sys.argv[1]), (*sys.argv[2:], "en")[0])
