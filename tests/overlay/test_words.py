"""What the monitor says, in every state and language."""

from dataclasses import replace

import numpy as np
import pytest

from appliance.clinical.protocol import load_protocol
from appliance.errors import UserError
from appliance.overlay import canvas as ink
from appliance.overlay.painter import Painter
from appliance.overlay.typeset import typeset
from tests.fakes import ABILITIES, ASSESSABLE, completeness
from tests.language.phrases import phrases
from tests.overlay.screens import PATIENT, PROTOCOLS, WITH_STATIONS, picture, scenes, setup_for

LEAST_SIZE, LEAST_SHARE = 18, 0.6


@pytest.fixture
def written(monkeypatch):
    """The words, the size and colour asked for, and whether they fitted, of each line drawn."""
    lines, write = [], ink.Canvas.text

    def text(canvas, words, size, colour, weight="Medium", widest=ink.SIZE[0], **anchor):
        area = write(canvas, words, size, colour, weight=weight, widest=widest, **anchor)
        said = canvas.language.of(words)
        came_to = ink._fitted(said, size, colour, weight, widest)[1]
        legible = came_to >= min(size, max(LEAST_SIZE, LEAST_SHARE * size))
        inside = canvas.surface.get_clip().inflate(4, 30).contains(area) and area.width <= widest
        lines.append((said, colour, legible and (inside or not said)))
        return area

    monkeypatch.setattr(ink.Canvas, "text", text)
    return lines


def words_on(scene, written, language="en"):
    written.clear()
    Painter(setup_for(language)).draw(scene, picture())
    return {words: colour for words, colour, _ in written}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_in_every_state_and_language_each_string_fits(protocol, written):
    played = [*scenes(protocol).values(), *scenes(protocol, WITH_STATIONS).values()]
    for language in ("en", "zh_CN"):
        painter = Painter(setup_for(language))
        for scene, has_picture in played:
            painter.draw(scene, picture() if has_picture else None)
    assert len(written) > 1000
    assert {words for words, _, fits in written if not fits} == set()


@pytest.mark.parametrize("language", ["en", "zh_CN"])
def test_any_phrase_fits_the_status_line(language):
    """Most faults are reached by no script."""
    translate = setup_for(language).language.translations.gettext
    widths = {p: typeset(translate(p), 28, ink.TEXT, "Medium").get_width() for p in phrases()}
    assert {words for words, width in widths.items() if width > 1100} == set()


@pytest.mark.parametrize(
    ("protocol", "count"), [("weo", "1 of 28"), ("sss", "0 of 22"), ("bsg", "4 of 8")]
)
def test_the_count_is_of_the_whole_protocol_and_green_only_when_complete(protocol, count, written):
    scene = scenes("regions")["way in"][0]

    def drawn(sites):
        return words_on(replace(scene, view=replace(scene.view, completeness=sites)), written)

    assert drawn(completeness(ASSESSABLE, load_protocol(protocol)))[count] == ink.TEXT
    assert drawn(completeness(ASSESSABLE, confirmed=["duodenum"]))["7 of 7"] == ink.SEEN


def test_a_protocol_is_shown_in_its_own_words(written):
    words_on(scenes("esge")["way in"][0], written)
    shown = " ".join(words for words, *_ in written)
    assert (shown.count("Angulus"), "Incisura" in shown) == (2, False)


@pytest.mark.parametrize("titles", [("胃窦", "胃角"), ("전정부", "위각부")])
def test_other_scripts_are_not_empty_boxes(titles):
    drawn = (np.array(typeset(title, 40, ink.TEXT, "Bold").get_view()) for title in titles)
    assert not np.array_equal(*drawn)


def test_a_title_that_no_font_can_write_is_refused_at_the_start():
    protocol = load_protocol("regions")
    site = protocol.sites[0].model_copy(update={"title": "\U00030001"})
    with pytest.raises(UserError, match="no font can write"):
        Painter(setup_for()).prepare_for(protocol.model_copy(update={"sites": (site,)}))


def test_the_end_screen_and_the_next_case_each_show_one_patient(written):
    played = scenes("regions", ABILITIES)
    ended, coming = (words_on(played[name][0], written) for name in ("ended", "next case"))
    assert {"Saved", "Case A-1041", "Polyp 1", "Antrum"} <= ended.keys()
    assert "Saved" not in words_on(played["not yet saved"][0], written)
    assert {"A-1042", "Test, Patient", PATIENT.patient_id, "0 of 7"} <= coming.keys()
    assert not any("1041" in words or "Polyp 1" in words for words in coming)


def test_what_is_stored_names_no_patient_or_case(written):
    for scene, _ in scenes("regions").values():
        shown = " ".join(words_on(scene.for_storing(), written))
        assert not any(private in shown for private in ("A-104", "Test", "P-77", "1961"))


def test_colour_bars_between_cases_are_no_fault(written):
    scene, _ = scenes("regions")["no scope"]
    Painter(setup_for()).draw(scene, None)
    assert "No scope connected" in [words for words, *_ in written]
    assert ink.FAULT not in [colour for _, colour, _ in written]
