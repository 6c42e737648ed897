from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

from appliance.capture.screen import Picture, Screen
from appliance.capture.video import VideoFile
from appliance.errors import UserError
from appliance.exam.observation import Signal
from engines.data.example import Annotation, Example
from engines.evaluation.filmed_exams import RATE_HZ, plan_exams, write_exams
from engines.scoring.labels import labels_beside
from tests.fakes import mucosa

SITES = ("oesophagus", "A2", "antrum", "L6", "fundus")


def still(*tags, **changes):
    return replace(Example("set", mucosa(), "g", 0, tags, searched=frozenset({"polyp"})), **changes)


def test_each_exam_runs_in_anatomical_order_and_skips_one_region():
    routes = [
        list(dict.fromkeys(site for site, _ in exam.visits))
        for exam in plan_exams([still(site) for site in SITES], 4)
    ]
    whole = ["oesophagus", "body", "antrum", "incisura", "fundus"]
    assert routes == [[site for site in whole if site != skipped] for skipped in whole[1:]]


def test_only_lesion_free_stills_that_their_makers_labelled_are_filmed():
    unfit = [
        still("antrum", annotations=(Annotation("polyp", (0, 0, 9, 9)),)),
        still("fundus", searched=frozenset()),
        still(model_tags=("incisura",)),
        still("retroflexed"),
    ]
    with pytest.raises(UserError, match="under two gastric regions"):
        plan_exams([still("body"), *unfit], 1)


def test_a_filmed_exam_moves_is_marked_as_simulated_and_matches_its_labels(tmp_path, settings):
    dark = still("antrum", source=mucosa() // 2)
    (path,) = write_exams(plan_exams([still("oesophagus"), still("body"), dark], 1), tmp_path)
    video, screen, spans = VideoFile(path, settings.capture), Screen(None, 256), labels_beside(path)
    pictures = [screen.read(frame) for frame in video.frames()]
    assert (video.origin, len(pictures)) == ("simulated", round(spans[-1].to_s * RATE_HZ) + 1)
    assert all(isinstance(p, Picture) and p.signal is Signal.LIVE for p in pictures)
    assert np.median([cv2.norm(a.grey, b.grey) / 256 for a, b in pairwise(pictures)]) > 2
    levels = {site: [] for site in ("oesophagus", "antrum")}
    for span in spans:
        during = pictures[round(span.from_s * RATE_HZ) : round(span.to_s * RATE_HZ)]
        levels[span.label] += [picture.grey.mean() for picture in during]
    assert np.mean(levels["antrum"]) == pytest.approx(np.mean(levels["oesophagus"]) / 2, rel=0.2)
