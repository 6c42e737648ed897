import json
import shutil
from itertools import count, islice
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("torch", reason="the train extra is not installed")

from appliance.errors import UserError
from appliance.export.labelled_pictures import PictureNote, fold_of, write_picture
from engines.adapting import split as splitting
from engines.adapting.frame_choice import Seen, for_teaching
from engines.adapting.labelled import KNOWN, Labelled, read_labelled
from engines.adapting.split import FEW, counts, mark_of, site_class, split
from engines.adapting.tool_imports import write_tool_imports
from engines.data.example import Example
from tests.fakes import mucosa

PIXELS = np.full((50, 100, 3), 99, np.uint8)
GUESSED = {"guess": "body", "guessed_boxes": [("polyp", (0.2, 0.2, 0.6, 0.8))]}


def named(fold, how_many):
    return list(islice((f"p{n}" for n in count() if fold_of(f"p{n}") == fold), how_many))


def put(root, *names, pixels=PIXELS):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / name), pixels)


def read(root, **rename):
    return read_labelled(root, ("polyp",), rename)


def said(root):
    return {
        e.group: (e.tags, [(b.label, np.round(b.box).tolist()) for b in e.annotations], e.searched)
        for e in read(root).examples
    }


@pytest.fixture
def harvested(tmp_path):
    """Two frames under the pack's guess, and one that is unsorted."""
    jpeg = cv2.imencode(".jpg", PIXELS)[1].tobytes()
    for patient, folder, about in [
        ("a", "body", GUESSED), ("b", "body", GUESSED), ("c", "unsorted", {"blind": True})
    ]:  # fmt: skip
        note = PictureNote(patient=patient, known_patient=True, **about)
        write_picture(tmp_path / "unchecked" / folder, "1", jpeg, note)
    write_tool_imports(tmp_path / "unchecked", ["polyp"])
    return tmp_path


def test_no_guess_is_taken_until_a_person_has_moved_it(harvested):
    with pytest.raises(UserError, match="no labelled picture, and 3 are still unchecked"):
        read(harvested)
    (harvested / "antrum").mkdir()
    for name in ("body/a_1.jpg", "unsorted/c_1.jpg"):
        shutil.move(harvested / "unchecked" / name, harvested / "antrum")
    (harvested / "antrum/a_1.jpg").rename(harvested / "antrum/renamed_1.jpg")
    assert said(harvested) == dict.fromkeys("ac", (("antrum",), [], frozenset()))
    found = read(harvested)
    assert ([file.name for file in found.may_grade], found.unchecked) == (["c_1.jpg"], 1)


def test_in_cvat_a_picture_is_confirmed_by_taking_its_tag_off(harvested):
    document = ElementTree.parse(harvested / "unchecked/cvat-guesses.xml")
    first, _, blind = document.iter("image")
    assert [shape.get("label") for shape in blind] == ["unchecked"]
    first.remove(first.find("tag[@label='unchecked']"))
    blind[0].set("label", "Duodenum")
    document.write(harvested / "annotations.xml")
    assert said(harvested) == {
        "a": (("body",), [("polyp", [20, 10, 60, 40])], {"polyp"}),
        "c": (("duodenum",), [], {"polyp"}),
    }


def test_in_label_studio_only_what_was_submitted_counts(harvested):
    first, second, blind = json.loads((harvested / "unchecked/label-studio-tasks.json").read_text())
    assert blind["predictions"] == []
    first["annotations"] = first["predictions"]
    second["annotations"] = [second["predictions"][0] | {"was_cancelled": True}]
    (harvested / "project-1.json").write_text(json.dumps([first, second, blind]))
    assert said(harvested) == {"a": (("body",), [("polyp", [20, 10, 60, 40])], {"polyp"})}


def test_an_export_that_cannot_show_who_was_checked_is_refused(harvested):
    images, box = [{"id": 1, "file_name": "body/a_1.jpg"}], [20, 10, 40, 30]
    coco = {"images": images, "categories": [{"id": 1, "name": "polyp"}]}
    coco["annotations"] = [{"image_id": 1, "category_id": 1, "bbox": box}]
    (harvested / "instances_default.json").write_text(json.dumps(coco))
    with pytest.raises(UserError, match="came with the pack's guesses"):
        read(harvested)


def test_a_units_own_folders_are_read_as_people_name_them(tmp_path):
    names = "Esophagus/P1_a.JPG", "Body retroflexed/p2/1.png", "fundus+body/p3_a.jpg", "D2/p4_a.jpg"
    put(tmp_path, *names, "poor/p5_a.jpg", "antrum/0001.jpg", "lesions/images/p6_a.jpg")
    (tmp_path / "lesions/classes.txt").write_text("Polyp")
    (tmp_path / "lesions/images/p6_a.txt").write_text("0 .4 .5 .4 .6")
    (tmp_path / "antrum/Thumbs.db").touch()
    found = read(tmp_path, D2="duodenum")
    assert {e.group: e.tags or e.annotations[0].label for e in found.examples} == {
        "p1": ("oesophagus",), "p2": ("body-retroflexed",), "p3": ("fundus|body",),
        "p4": ("duodenum",), "0001": ("antrum",), "p6": "polyp",
    }  # fmt: skip
    assert (len(found.may_grade), found.unnamed) == (5, 1)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("kidney/p_1.jpg", "the class 'kidney'.*--rename 'kidney=CLASS'"),
        ("polyp/p_1.jpg", "polyp with no box"),
        ("p_1.jpg", "has no label"),
        ("export.zip", "unzip it"),
    ],
)
def test_a_label_that_is_not_understood_is_an_error(tmp_path, name, cause):
    put(tmp_path, "body/p_0.jpg")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    shutil.copy(tmp_path / "body/p_0.jpg", tmp_path / name)
    with pytest.raises(UserError, match=cause):
        read(tmp_path)


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from(["body", "antrum", "duodenum"]))))
def test_no_patient_is_on_two_sides_and_a_rare_class_keeps_its_stills(stills):
    examples = [
        Example(KNOWN, f"{n}.jpg", f"p{who}", fold_of(f"p{who}"), (region,))
        for n, (who, region) in enumerate(stills)
    ]
    labelled, (earlier,) = Labelled(examples, {e.source for e in examples}), named(0, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "near_duplicates", lambda examples: ())
        found = split(labelled, site_class, {mark_of(earlier)})
    sides = [{e.group for e in side} for side in (found.training, found.choosing, found.held_out)]
    assert sum(map(len, sides)) == len(set().union(*sides)) == len({who for who, _ in stills})
    assert all(fold_of(name) == 0 and name != earlier for name in sides[2])
    trained = counts(found.training, site_class)
    assert all(trained[name] >= min(n, FEW) for name, n in counts(examples, site_class).items())


def test_a_held_out_picture_whose_like_was_trained_on_does_not_grade(tmp_path):
    (held,), trained = named(0, 1), named(2, FEW)
    put(tmp_path, *(f"body/{name}_1.jpg" for name in (held, *trained)), pixels=mucosa(10))
    put(tmp_path, f"body/{held}_2.jpg", pixels=mucosa(12))
    found = split(read(tmp_path), site_class, ())
    assert ([e.source.stem[-1] for e in found.held_out], found.repeats) == (["2"], 1)


def test_frames_to_teach_are_clear_varied_and_doubted_or_wrong():
    def frame(name, view, doubt=0.0, clear=True, label=None):
        return Seen(name, clear, "body", [], doubt, np.eye(9)[view], label), None

    frames = [
        frame("sure", 0), frame("doubted", 1, 0.5), frame("the same view", 1, 0.45),
        frame("blurred", 2, 0.9, clear=False), frame("wrong", 3, label="antrum"),
    ]  # fmt: skip
    assert [seen.name for seen, _ in for_teaching(frames, 9)] == ["wrong", "doubted", "sure"]
