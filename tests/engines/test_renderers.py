import json
from itertools import islice

import numpy as np
import pytest

pytest.importorskip("torch", reason="the train extra is not installed")

from appliance import bundled
from appliance.privacy.redaction import FINDER_SIDE
from appliance.system.onnx_runtime import cpu_session
from engines.phantom.film import film
from engines.text_finder.training import text_finder_graph, train_text_finder
from tests.fakes import TRUTH, mucosa, video_frames, write


def test_the_committed_clip_is_what_the_renderer_makes(tmp_path):
    film(tmp_path / "one.mp4", [540])
    (rendered,) = video_frames(tmp_path / "one.mp4")
    committed = next(islice(video_frames(bundled.PHANTOM_CLIP), 540, None))
    picture = np.s_[260:700, 420:1200]  # clear of lettering, whose face varies with OpenCV
    assert np.abs(rendered[picture].astype(int) - committed[picture]).mean() < 3
    truth = json.loads((tmp_path / "one.json").read_text())
    assert truth["polyp_boxes"]["540"] == pytest.approx(TRUTH["polyp_boxes"]["540"], abs=2)


def test_the_text_finder_learns_where_text_is():
    graph = text_finder_graph(train_text_finder([[mucosa(4), mucosa(10)]], steps=100))
    picture = np.ascontiguousarray(np.tile(mucosa(16), (2, 1, 1))[:FINDER_SIDE, :FINDER_SIDE])
    write(picture, "SOME WORDS HERE", (100, 208), 0.6)
    chances = cpu_session(graph, 1).run(None, {"picture": picture[None]})[0][0]
    assert chances[25, 14:28].mean() > 0.3 > 0.1 > np.median(chances)
