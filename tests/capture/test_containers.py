"""What a container says of its picture is honoured, as a player honours it."""

import subprocess

import av
import cv2
import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, encaps, uid

from appliance.capture.video import open_recording
from appliance.errors import UserError
from tests.archives import tool
from tests.fakes import gastrowatch, json_of, small, write_clip

CODING = "-c:v", "libx264", "-preset", "ultrafast", "-crf", "14", "-colorspace", "bt709"


def ffmpeg(*words):
    subprocess.run([tool("ffmpeg"), "-nostdin", "-v", "error", *words], check=True)
    return words[-1]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clean") / "clean.mp4", small(9, 9.4))


def played(path, settings):
    return list(open_recording(path, settings.capture).frames())


def assert_alike(path, clean, settings):
    found, expected = played(path, settings), played(clean, settings)
    assert [f.time_s for f in found] == pytest.approx([f.time_s for f in expected], abs=0.002)
    first, wanted = found[0].screen, expected[0].screen
    assert first.shape == pytest.approx(wanted.shape, abs=2)
    assert cv2.absdiff(cv2.resize(first, wanted.shape[1::-1]), wanted).mean() < 5


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("squeezed.mp4", ["-vf", "scale=iw*3/4:ih,setsar=4/3", *CODING]),
        ("squeezed.mkv", ["-vf", "scale=iw*3/4:ih,setsar=1", "-aspect", "16:9", *CODING]),
        ("wide.mp4", ["-vf", "scale=out_color_matrix=bt2020", *CODING[:-1], "bt2020nc"]),
        ("title.avi", ["-metadata", b"title=" + "胃内視鏡".encode("cp932"), *CODING]),
    ],
)
def test_a_squeezed_picture_or_a_foreign_title_changes_nothing(
    clean, settings, tmp_path, name, words
):
    assert_alike(ffmpeg("-i", clean, *words, tmp_path / name), clean, settings)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_picture_is_shown_as_ffmpeg_shows_it(clean, settings, tmp_path, degrees):
    turned = ffmpeg(
        "-i", clean, "-c", "copy", "-metadata:s:v", f"rotate={degrees}", tmp_path / "a.mp4"
    )
    assert_alike(turned, ffmpeg("-i", turned, *CODING, tmp_path / "shown.mp4"), settings)


def test_the_film_is_found_behind_a_thumbnail(clean, settings, tmp_path):
    both = "-map", "0:v", "-map", "0:v", "-filter:v:0", "scale=160:90,trim=end_frame=1"
    marked = "-disposition:v:0", "0", "-disposition:v:1", "default"
    assert_alike(ffmpeg("-i", clean, *both, *marked, *CODING, tmp_path / "a.mkv"), clean, settings)


def test_ten_hours_between_two_frames_do_not_stop_the_annotated_video(clean, tmp_path):
    gap = "-vf", "setpts=PTS+gte(N\\,5)*36000/TB", "-fps_mode", "passthrough"
    paused = ffmpeg("-i", clean, *gap, *CODING, tmp_path / "paused.mkv")
    frames = json_of("replay", paused, "--out", tmp_path / "out.mp4", "--data-dir", tmp_path)[
        "frames"
    ]
    with av.open(tmp_path / "out.mp4") as written:
        assert sum(1 for _ in written.decode(video=0)) == frames > 5


def as_dicom(path, syntax, fragments, screen, count):
    video = Dataset()
    video.file_meta = FileMetaDataset()
    video.file_meta.TransferSyntaxUID = syntax
    video.SOPClassUID, video.SOPInstanceUID = uid.VideoEndoscopicImageStorage, "2.25.1"
    video.Rows, video.Columns, video.SamplesPerPixel = screen.shape
    video.BitsAllocated, video.BitsStored, video.HighBit = 8, 8, 7
    video.PixelRepresentation = video.PlanarConfiguration = 0
    video.PhotometricInterpretation, video.NumberOfFrames = "YBR_FULL_422", count
    video.add_new("PixelData", "OB", encaps.encapsulate(fragments, has_bot=False))
    video["PixelData"].is_undefined_length = True
    return video


def test_dicom_video_plays_as_the_same_film(clean, settings, tmp_path):
    frames, content = played(clean, settings), clean.read_bytes()
    jpegs = [cv2.imencode(".jpg", frame.screen)[1].tobytes() for frame in frames]
    for syntax, fragments in (
        (uid.MPEG4HP41F, [content[:1000], content[1000:]]),
        (uid.JPEGBaseline8Bit, jpegs),
    ):
        video = as_dicom(
            path := tmp_path / "IM0001", syntax, fragments, frames[0].screen, len(frames)
        )
        video.FrameTime = f"{1000 * frames[1].time_s:.4f}"
        video.save_as(path, enforce_file_format=True)
        assert_alike(path, clean, settings)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(UserError, match=r"cut short|truncated"):
            played(path, settings)


def test_analyse_takes_a_folder_and_says_what_a_video_is(clean, tmp_path):
    (tmp_path / "stills/inner").mkdir(parents=True)
    (tmp_path / "empty").mkdir()
    for name in ("stills/2.jpg", "stills/10.png", "stills/inner/1.jpg"):
        cv2.imwrite(tmp_path / name, np.asarray(small(9, 9.04)[0]))
    done = gastrowatch("analyse", tmp_path / "stills", clean, tmp_path / "empty", "--json")
    assert (done.returncode, len(done.stdout.splitlines()) >= 3) == (1, True)
    assert "is a video; play it with `replay`" in done.stderr + done.stdout
    assert "holds no stills" in done.stderr + done.stdout
