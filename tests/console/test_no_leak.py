"""From a processor's screen to every pixel that is stored, served or exported."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pydicom

from appliance.capture.layout import find_layout
from appliance.control.inputs import Controls
from appliance.export.exporter import Exporter
from tests.archives import PLANTED, files_holding, ids_in, tool
from tests.fakes import ListSource, exams, phantom, phase_of, run, until, video_frames, write
from tests.pipeline.test_privacy import GREEN, NAME, legibility, name_on


def likeness(pictures, other):
    """The best match of broad shapes and colours."""

    def coarse(picture):
        return cv2.resize(picture, (16, 16), interpolation=cv2.INTER_AREA)[3:-3, 3:-3]

    return max(
        cv2.matchTemplate(coarse(p), coarse(other), cv2.TM_CCOEFF_NORMED)[0, 0] for p in pictures
    )


def test_no_name_and_no_outside_view_is_stored_served_or_exported(settings, visit, tmp_path):
    room, freeze = phantom(0.5, 2), phantom(18, 18.04) * 20
    # The polyp comes into view straight from the room, which a clip's lead-in would catch.
    inside = [
        *phantom(4, 8),
        *room[:15],
        *phantom(16.5, 18),
        *freeze,
        *phantom(18, 20),
        *phantom(10, 13),
    ]
    screens = [
        write(s, NAME, (20, 500), 1.1, (255, 0, 255)) for s in name_on(room + inside + room, GREEN)
    ]
    doctor, served = visit("clinician"), []
    with ThreadPoolExecutor() as pool:
        source = ListSource([screens[0], 0.6, *screens[1:]], origin="replay")
        running = pool.submit(run, settings, source, True, Controls())
        until(lambda: phase_of(settings.data_dir) == "ready")
        assert doctor.post("/cases/hold", accession=PLANTED).status_code == 302
        until(lambda: phase_of(settings.data_dir) == "running")
        assert doctor.post("/live/press", action="confirm", value="duodenum").status_code == 302
        until(lambda: "Confirmed: Duodenum" in doctor.get("/live/status").text)
        while not running.done():
            if jpeg := doctor.get("/live/picture").data:
                served.append(jpeg)
            time.sleep(0.2)
        running.result()
    (exam,) = exams(settings)
    assert (exam["case"]["accession"], exam["case"]["confirmed"]) == (PLANTED, False)
    assert exam["protocol"]["sites"][-1]["evidence"]["by"] == "endoscopist"
    assert "freeze" in [photo["occasion"] for photo in exam["photos"]]

    Exporter(settings.data_dir).export(
        ids_in(settings.data_dir), out := tmp_path / "out"
    ).raise_problems()
    assert files_holding(out, PLANTED) == []
    subprocess.run(
        [tool("pdfimages"), "-j", next(out.rglob("*.pdf")), tmp_path / "pdf"], check=True
    )
    kinds = {
        "served": [cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1) for jpeg in set(served)],
        "photos": [cv2.imread(str(file)) for file in tmp_path.rglob("*/*.jpg")],
        "pdf": [cv2.imread(str(file)) for file in tmp_path.glob("pdf-*")],
        "dicom": [
            pydicom.dcmread(file).pixel_array[..., ::-1].copy() for file in out.rglob("0*.dcm")
        ],
        "clips": [frame for file in out.rglob("*.mp4") for frame in video_frames(file)],
    }
    outside = [find_layout(inside[0]).cut(screen) for screen in room[::7]]
    assert likeness(outside[:1], outside[1]) > 0.8
    for kind, pictures in kinds.items():
        assert len(pictures) >= 3, kind
        assert legibility(pictures) < 0.4, kind
        assert max(likeness(pictures, view) for view in outside) < 0.8, kind
        assert not any(cv2.inRange(p, (200, 0, 200), (255, 60, 255)).any() for p in pictures), kind
