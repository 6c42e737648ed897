from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.errors import UserError
from appliance.slides.sections import Section, open_section
from appliance.slides.tiling import TILE, Grid
from tests.slides.drawn import section, tile, write_field, write_slide


def distance(a, b):
    return np.abs(a.astype(float) - b).mean()


@pytest.mark.parametrize(("mpp", "stated"), [(1, 1), (0.5, 0.5), (0.25, 0.25), (0.5, None)])
def test_tiles_are_at_10x_whatever_the_scan(tmp_path, mpp, stated):
    pixels = cv2.resize(section("n.", ".a"), None, fx=1 / mpp, fy=1 / mpp, interpolation=0)
    # The file's own scale outranks --mpp.
    with open_section(
        write_slide(tmp_path / "a.tif", pixels, stated), 2 if stated else mpp
    ) as found:
        grid = Grid(found)
        assert grid.tissue().round(1).tolist() == [[1, 0], [0, 1]]
        assert distance(grid.tile((1, 1)), tile("adenoma")) < 1


def test_a_slide_needs_a_believable_scale(tmp_path):
    for stated, cause in [(None, "--mpp"), (25400 / 72, "--mpp"), (8, "10x or more")]:
        path = write_slide(tmp_path / "a.tif", section("n"), stated)
        with pytest.raises(UserError, match=cause), open_section(path):
            pass


def test_a_slide_without_a_pyramid_is_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("appliance.slides.sections._LARGEST_READ", 300)
    pixels, sizes = section("nac", "c.n"), []
    with open_section(write_slide(tmp_path / "a.tif", pixels, levels=[1])) as found:
        read = found.slide.read_region
        found.slide.read_region = lambda *where: sizes.append(where[2]) or read(*where)
        small = found.read((0, 0, *found.size), (84, 56))
    assert np.max(sizes) <= 300
    assert distance(small, cv2.resize(pixels, (84, 56), interpolation=cv2.INTER_AREA)) < 1


def test_positions_start_from_the_scanned_area(tmp_path):
    with open_section(write_slide(tmp_path / "a.tif", section("..", ".c"))) as found:
        grid = Grid(replace(found, origin=(TILE, TILE), size=(2 * TILE, TILE)))
        assert grid.tissue().round(1).tolist() == [[1, 0]]  # and what was not scanned is glass


def test_ink_and_dust_are_not_tissue_and_a_dim_field_is(tmp_path):
    flat = [
        np.full((TILE, TILE, 3), rgb, np.uint8) for rgb in [(9, 6, 9), (150,) * 3, (40, 140, 90)]
    ]
    pixels = np.hstack([*flat, tile("negative") // 3])
    with open_section(write_field(tmp_path / "a.png", pixels)) as found:
        assert Grid(found).tissue().round(1).tolist() == [[0, 0, 0, 1]]


def test_a_field_reads_alike_however_it_was_saved(tmp_path):
    pixels = tile("adenoma")
    PIL.Image.fromarray(pixels).convert("RGBA").save(tmp_path / "alpha.PNG")
    PIL.Image.fromarray(pixels).quantize().save(tmp_path / "palette.png")
    PIL.Image.fromarray(pixels).convert("CMYK").save(tmp_path / "print.jpeg", quality=98)
    write_field(tmp_path / "deep.png", pixels.astype(np.uint16) * 257)
    for path in tmp_path.iterdir():
        with open_section(path) as found:
            assert distance(Grid(found).tile((0, 0)), pixels) < 2, path


@given(st.tuples(*[st.integers(1, 90_000)] * 2), st.floats(0.1, 2.5))
def test_tiles_stay_within_the_slide_and_leave_next_to_nothing_out(size, mpp):
    grid, span = Grid(Section(None, (0, 0), size, (mpp, mpp), True)), TILE / mpp
    last = grid.shape[0] - 1, grid.shape[1] - 1
    assert grid.box(last)[2:] == pytest.approx(size)
    for cell in (0, 0), last:
        box, seen = np.array(grid.box(cell)), np.array(grid.around(cell, (span, span)))
        assert (seen[:2] >= 0).all()
        assert (seen[2:] <= np.add(size, 1e-6)).all()
        assert np.r_[seen[:2] - box[:2], box[2:] - seen[2:]].max() <= 0.026 * span
