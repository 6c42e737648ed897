"""Labels as tools export them: each is read as its makers meant, or refused with the cause."""

import json

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("torch", reason="the train extra is not installed")

from appliance.errors import UserError
from engines.data.mask_files import areas_in
from tests.engines.test_data import BOX, COCO, MASK, VOC, listed
from tests.fakes import json_of, mucosa

LINE, NAMES = "0 .4 .5 .4 .6", {"classes.txt": "polyp"}
SIZED = "<annotation><size><width>{}</width><height>{}</height></size>"
DOUBLED = VOC.replace(">20<", ">40 <").replace("60.0", "120").replace(">40<", ">80<")


def cvat(shape):
    return f'<annotations><image name="a.jpg" width="100" height="50">{shape}</image></annotations>'


def coco(image=None, **item):
    images, items = [COCO["images"][0] | (image or {})], [COCO["annotations"][0] | item]
    return json.dumps(COCO | {"images": images, "annotations": items})


def studio(kind, address="/data/upload/3/0a1b2c3d-a.jpg", **value):
    result = [{"type": kind, "value": value | {kind: ["polyp"]}}]
    return json.dumps([{"data": {"image": address}, "annotations": [{"result": result}]}])


def mask(*colours):
    pixels = np.zeros((50, 100, len(np.atleast_1d(colours[0]))), np.uint8)
    pixels[10:40, 20:60] = colours[0]
    pixels[10:40, 70:90] = colours[-1] if colours[1:] else 0
    return pixels


READ = {
    "yolo beside its picture": ("yolo", NAMES | {"images/a.jpg": None, "images/a.txt": LINE}),
    "yolo in capitals": ("yolo", NAMES | {"Images/a.jpg": None, "Labels/A.TXT": LINE}),
    "yolo by LabelImg": (
        "yolo",
        {"pics/a.jpg": None, "out/a.txt": LINE, "out/classes.txt": "polyp"},
    ),
    "yolo by CVAT": (
        "yolo",
        {"obj.names": "polyp", "train.txt": "data/a.jpg", "obj/a.jpg": None, "obj/a.txt": LINE},
    ),
    "yolo outline": ("yolo", NAMES | {"a.jpg": None, "a.txt": "0 .2 .5 .4 .2 .6 .5 .5 .8 .3 .8"}),
    "coco at twice the size": (
        "coco",
        {"a.jpg": None, "a.json": coco({"width": 200, "height": 100}, bbox=[40, 20, 80, 60])},
    ),
    "coco outline": (
        "coco",
        {"a.jpg": None, "a.json": coco(bbox=[], segmentation=[[20, 10, 60, 20, 30, 40]])},
    ),
    "voc at twice the size": (
        "voc",
        {
            "a.jpg": None,
            "a.xml": DOUBLED.replace(">10<", ">20<").replace(
                "<annotation>", SIZED.format(200, 100)
            ),
        },
    ),
    "voc with masks": (
        "voc",
        {"JPEGImages/a.jpg": None, "Annotations/a.xml": VOC, "SegmentationClass/a.png": MASK},
    ),
    "cvat box": (
        "voc",
        {
            "a.jpg": None,
            "all.xml": cvat('<box label="polyp" xtl="20" ytl="10" xbr="60" ybr="40"/>'),
        },
    ),
    "cvat turned box": (
        "cvat",
        {
            "a.jpg": None,
            "all.xml": cvat(
                '<box label="polyp" xtl="25" ytl="5" xbr="55" ybr="45" rotation="90"/>'
            ),
        },
    ),
    "cvat polygon": (
        "cvat",
        {"a.jpg": None, "all.xml": cvat('<polygon label="polyp" points="20,10;60,20;30,40"/>')},
    ),
    "cvat ellipse": (
        "cvat",
        {
            "a.jpg": None,
            "all.xml": cvat('<ellipse label="polyp" cx="40" cy="25" rx="20" ry="15"/>'),
        },
    ),
    "label studio box": (
        "label-studio",
        {"a.jpg": None, "all.json": studio("rectanglelabels", x=20, y=20, width=40, height=60)},
    ),
    "label studio polygon": (
        "label-studio",
        {
            "my set/a.jpg": None,
            "all.json": studio(
                "polygonlabels", "/data/local-files/?d=my%20set/a.jpg", points=[[20, 20], [60, 80]]
            ),
        },
    ),
    "mask of ones": ("masks", {"images/a.jpg": None, "masks/a.png": mask(1)}),
    "dark red mask": ("masks", {"Images/a.jpg": None, "Masks/a_mask.png": mask((0, 0, 128))}),
    "blue JPEG mask": ("masks", {"images/a.jpg": None, "masks/a.jpg": mask(90)}),
    "16-bit mask": ("masks", {"images/a.jpg": None, "masks/a.png": mask(1).astype(np.uint16)}),
    "mask on a clear ground": (
        "masks",
        {"images/a.jpg": None, "masks/a.png": mask((0, 0, 0, 255))},
    ),
    "mask at half the size": ("masks", {"images/a.jpg": None, "masks/a.png": MASK[::2, ::2]}),
}
REFUSED = {
    "no YOLO label file": ("yolo", NAMES | {"images/a.jpg": None}),
    "needs one image for .*b.txt": ("yolo", NAMES | {"a.jpg": None, "a.txt": "", "b.txt": LINE}),
    "not YOLO's": ("yolo", NAMES | {"a.jpg": None, "a.txt": LINE, "b.jpg": None, "b.xml": VOC}),
    "class -1 has no name": ("yolo", NAMES | {"a.jpg": None, "a.txt": "-1 .4 .5 .4 .6"}),
    "with a score is a guess": ("yolo", NAMES | {"a.jpg": None, "a.txt": LINE + " .93"}),
    "names no YOLO classes": ("yolo", {"a.jpg": None, "a.txt": LINE}),
    "size of 50x100.*another shape": (
        "coco",
        {"a.jpg": None, "a.json": coco({"width": 50, "height": 100})},
    ),
    "outside a.jpg, whose size is 100x50": (
        "coco",
        {"a.jpg": None, "a.json": coco(bbox=[40, 20, 80, 60])},
    ),
    "must be pixels": ("coco", {"a.jpg": None, "a.json": coco(bbox=[0.2, 0.2, 0.4, 0.6])}),
    "labelled twice": (
        "coco",
        {"a.jpg": None, "a.json": coco(), "b.json": coco(bbox=[1, 1, 9, 9])},
    ),
    "use the masks layout": (
        "voc",
        {"JPEGImages/a.jpg": None, "a.xml": "<annotation/>", "SegmentationClass/a.png": MASK},
    ),
    "marks no area": (
        "cvat",
        {"a.jpg": None, "a.xml": cvat('<points label="polyp" points="1,1"/>')},
    ),
    "CVAT for images": ("cvat", {"a.jpg": None, "a.xml": "<annotations><track/></annotations>"}),
    "only upright": ("label-studio", {"a.jpg": None, "a.json": studio("brushlabels", rle=[1])}),
    "value 1, value 2.*rename": ("masks", {"images/a.jpg": None, "masks/a.png": mask(1, 2)}),
    "may be inverted": ("masks", {"images/a.jpg": None, "masks/a.png": 255 - MASK}),
    "another shape": ("masks", {"images/a.jpg": None, "masks/a.png": MASK[:, :70]}),
    "no mask for b.jpg": ("masks", {"images/b.jpg": None, "masks/a.png": MASK}),
}


@pytest.mark.parametrize(("layout", "files"), READ.values(), ids=READ)
def test_each_gives_the_same_box(tmp_path, layout, files):
    (example,) = listed(tmp_path, layout, files, rename={"lesion": "polyp"})
    assert [(box.label, box.box) for box in example.annotations] == [("polyp", pytest.approx(BOX))]


@pytest.mark.parametrize("cause", REFUSED)
def test_labels_that_are_not_understood_are_never_no_lesion(tmp_path, cause):
    with pytest.raises(UserError, match=cause):
        listed(tmp_path, *REFUSED[cause], rename={"lesion": "polyp"})


def test_a_masks_colours_are_lesions_once_they_are_named(tmp_path):
    files = {"images/a.jpg": None, "masks/a.png": mask((0, 0, 128), (0, 128, 0))}
    (example,) = listed(tmp_path, "masks", files, rename={"#800000": "polyp", "#008000": ""})
    (box,) = example.annotations
    assert (box.label, box.box) == ("polyp", BOX)
    assert np.array_equal(box.mask.read((100, 50)), MASK)


@given(colour=st.tuples(*[st.integers(0, 255)] * 3).filter(lambda c: max(c) > 15))
def test_a_soft_edge_is_no_second_colour(tmp_path_factory, colour):
    pixels = cv2.circle(np.zeros((80, 80, 3), np.uint8), (40, 40), 20, colour, -1, cv2.LINE_AA)
    cv2.imwrite(str(path := tmp_path_factory.getbasetemp() / "soft.png"), pixels)
    assert {name: round(area.sum(), -2) for name, area in areas_in(path).items()} == {
        "lesion": 1300
    }


def test_boxes_follow_a_picture_that_exif_turns(tmp_path):
    (tmp_path / "set").mkdir()
    (exif := PIL.Image.Exif())[0x0112] = 6
    PIL.Image.new("RGB", (50, 100)).save(tmp_path / "set/a.jpg", exif=exif)
    (example,) = listed(tmp_path, "yolo", NAMES | {"a.txt": LINE})
    assert example.annotations[0].box == pytest.approx(BOX)


@pytest.mark.parametrize("layout", ["coco", "yolo", "voc"])
def test_frames_of_two_videos_may_share_a_name(tmp_path, layout):
    files = {"images/Train/f.jpg": None, "images/Test/f.jpg": None}
    files |= {
        "coco": {
            "annotations/instances_Train.json": coco({"file_name": "f.jpg"}),
            "annotations/instances_Test.json": coco({"file_name": "f.jpg"}, bbox=[1, 1, 8, 8]),
        },
        "yolo": NAMES | {"labels/Train/f.txt": LINE, "labels/Test/f.txt": "0 .05 .1 .08 .16"},
        "voc": {"xml/Train/f.xml": VOC, "xml/Test/f.xml": VOC.replace(">20<", ">1<")},
    }[layout]
    lefts = {e.source.parent.name: e.annotations[0].box[0] for e in listed(tmp_path, layout, files)}
    assert lefts == pytest.approx({"Train": 20, "Test": 1})


def test_roboflows_copies_stay_together_whatever_their_folder(tmp_path):
    stems = ["train/images/a_jpg.rf.0a", "valid/images/a_jpg.rf.1b", "train/images/b_png.rf.2c"]
    files = {f"{stem}.jpg": None for stem in stems} | {f"{stem}.txt": LINE for stem in stems}
    groups = {e.source.stem: e.group for e in listed(tmp_path, "yolo", files | NAMES)}
    assert groups == {"a_jpg.rf.0a": "set/a", "a_jpg.rf.1b": "set/a", "b_png.rf.2c": "set/b"}


def test_inspect_counts_draws_and_finds_near_duplicates_across_folds(tmp_path):
    pictures = {"a": mucosa(10), "b": cv2.resize(mucosa(10)[:, ::-1], (300, 200)), "c": mucosa(16)}
    files = {f"{name}.jpg": picture for name, picture in pictures.items()}
    index = "file,group,fold\na.jpg,p,0\nb.jpg,q,1\nc.jpg,q,1"
    listed(tmp_path, "yolo", files | NAMES | {"c.txt": LINE, "index.csv": index})
    recipe = 'name = "t"\nlicence = ""\n[[data]]\nname = "set"\nlayout = "yolo"\n'
    recipe += 'makers = ""\nlicence = ""'
    (tmp_path / "recipe.toml").write_text(recipe)
    options = "--data", tmp_path, "--sheets", tmp_path
    found = json_of("engines", "inspect", tmp_path / "recipe.toml", *options)
    (own,), (pair,) = found["sets"], found["near_duplicates"]
    assert [own[key] for key in ("name", "pictures", "boxes", "groups")] == ["set", 3, 1, 2]
    assert [file[-5:] for file in pair["files"]] == ["a.jpg", "b.jpg"]
    assert "only 3 pictures" in own["warnings"]
    _, green, red = cv2.split(cv2.imread(own["sheet"]).astype(int))
    assert np.count_nonzero(green > red + 30) > 100  # the box
