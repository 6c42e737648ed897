import json

import cv2
import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from appliance.capture.stills import read_still
from appliance.errors import UserError
from tests.fakes import gastrowatch, json_of, small


def save(path, screen, coding="plain", frames=1):
    instance, rgb = Dataset(), np.ascontiguousarray(screen[..., ::-1])
    instance.SOPClassUID = uid.VLEndoscopicImageStorage
    instance.set_pixel_data(np.stack([rgb] * frames) if frames > 1 else rgb, "RGB", 8)
    if coding == "rle":
        instance.compress(uid.RLELossless)
    elif coding == "jpeg":
        instance.PixelData = encapsulate([cv2.imencode(".jpg", screen)[1].tobytes()])
        instance.PhotometricInterpretation = "YBR_FULL_422"
        instance.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    instance.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("coding", ["plain", "rle", "jpeg"])
def test_a_dicom_still_has_the_pixels_of_any_other(tmp_path, coding):
    (screen,) = small(11, 11.04)
    assert cv2.absdiff(read_still(save(tmp_path / "IM1", screen, coding)), screen).mean() < 1.5


def test_one_that_is_cut_short_is_refused(tmp_path):
    path = save(tmp_path / "a.dcm", small(11, 11.04)[0])
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(UserError, match=r"a\.dcm is cut short"):
        read_still(path)


def test_a_mixed_folder_gives_the_same_exam_and_names_what_it_skips(tmp_path):
    screens = [small(time_s, time_s + 0.04)[0] for time_s in (5, 11, 17)]
    for folder in ("plain", "mixed", "mixed/more"):
        (tmp_path / folder).mkdir()
    for number, screen in enumerate(screens):
        cv2.imwrite(str(tmp_path / "plain" / f"{number}.png"), screen)
    cv2.imwrite(str(tmp_path / "mixed" / "0.png"), screens[0])
    save(tmp_path / "mixed" / "1.DCM", screens[1])
    save(tmp_path / "mixed" / "IM0002", screens[2])
    save(tmp_path / "mixed" / "cine.dcm", screens[2], frames=2)
    for name in ("3.heic", ".DS_Store", "._0.png"):
        (tmp_path / "mixed" / name).write_bytes(b"x")
    result = gastrowatch("replay", tmp_path / "mixed", "--data-dir", tmp_path / "a", "--json")
    mixed, plain = (
        json.loads(result.stdout),
        json_of("replay", tmp_path / "plain", "--data-dir", tmp_path / "b"),
    )
    assert len(mixed["exams"][0]["seen_at_s"]) == 3
    assert mixed["exams"][0]["regions"] == plain["exams"][0]["regions"]
    assert mixed["skipped"] == ["3.heic", "cine.dcm", "more"]
    assert all(f"{name} was skipped" in result.stderr for name in mixed["skipped"])
