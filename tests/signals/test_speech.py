from contextlib import closing

import numpy as np
import pytest

from appliance.errors import UserError
from appliance.language.catalogue import Language, load_language
from appliance.language.phrase import Phrase
from appliance.settings.reading import load_settings
from appliance.signals.speech import Speaker
from tests.archives import tool
from tests.fakes import until


@pytest.fixture
def loudest(tmp_path, monkeypatch):
    """Of all that has been played, which SDL writes to a file."""
    tool("espeak-ng")
    monkeypatch.setenv("SDL_AUDIODRIVER", "disk")
    monkeypatch.setenv("SDL_DISKAUDIOFILE", str(file := tmp_path / "played.raw"))
    return lambda: np.fromfile(file, np.int16).max(initial=0)


@pytest.mark.parametrize("language", ["en", "zh_CN"])
def test_a_prompt_is_spoken_and_nothing_else_is(loudest, language):
    with closing(Speaker(load_language(language), "")) as speaker:
        until(lambda: not speaker.device.fault)
        assert loudest() == 0
        speaker.say(Phrase("Retroflex before leaving"))
        until(lambda: loudest() > 3000)


@pytest.mark.parametrize(("code", "has_output"), [("qq", True), ("en", False)])
def test_a_missing_voice_or_output_is_a_fault(loudest, tmp_path, code, has_output):
    output = "" if has_output else str(tmp_path / "absent" / "speaker")
    with closing(Speaker(Language(code), output)) as speaker:
        assert "offline" in until(lambda: speaker.device.fault)


def test_speech_is_off_by_default_and_names_what_it_needs(monkeypatch):
    assert not load_settings().sounds.kinds_with("speech")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="espeak-ng"):
        Speaker(Language(), "")
