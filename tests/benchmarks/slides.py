"""Times `slide` on one tiled TIFF, and on a slide of ten copies of it.

python -m tests.benchmarks.slides SLIDE
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import tifffile

from appliance.slides.sections import open_section
from tests.fakes import COMMAND

SIDE = 256
ACROSS, DOWN = 5, 2


def enlarge(source, path):
    """Each level is padded to whole tiles, so that the copies can share them."""
    with open_section(source) as section, tifffile.TiffWriter(path, bigtiff=True) as file:
        for factor in (1, 4, 16):
            span = SIDE * factor
            columns, rows = (-(-side // (SIDE * 16)) * 16 // factor for side in section.size)
            tiles = {}
            for row, column in product(range(rows), range(columns)):
                box = np.array([column, row, column + 1, row + 1]) * span
                bgr = section.read(tuple(box.tolist()), (SIDE, SIDE))[..., ::-1]
                tiles[row, column] = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 85])[
                    1
                ].tobytes()
            cells = product(range(rows * DOWN), range(columns * ACROSS))
            file.write(
                iter([tiles[row % rows, column % columns] for row, column in cells]),
                shape=(rows * DOWN * SIDE, columns * ACROSS * SIDE, 3),
                dtype=np.uint8,
                tile=(SIDE, SIDE),
                compression="zlib",
                subfiletype=int(factor > 1),
                resolution=(1e4 / section.mpp[0] / factor,) * 2,
                resolutionunit="centimeter",
                metadata=None,
            )
    with tifffile.TiffFile(path, mode="r+") as file:  # tifffile writes no JPEG without a codec pack
        for page in file.pages:
            page.tags["Compression"].overwrite(tifffile.COMPRESSION.JPEG)
            page.tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC.YCBCR)


def measure(path, out):
    started_s = time.monotonic()
    command = [*COMMAND, "slide", path, "--json", "--out", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        line = json.loads(process.stdout.read())
        usage = os.wait4(process.pid, 0)[2]
    print(
        f"{line['size'][0]} x {line['size'][1]}, {line['tiles']} tiles: "
        f"{time.monotonic() - started_s:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s, "
        f"{usage.ru_maxrss / 1024:.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1]), Path(scratch, "one"))
        enlarge(Path(sys.argv[1]), Path(scratch, "ten.tif"))
        measure(Path(scratch, "ten.tif"), Path(scratch, "ten"))
