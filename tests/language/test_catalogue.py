import pytest

from appliance import bundled
from appliance.errors import UserError
from appliance.language.catalogue import load_language
from appliance.language.phrase import Phrase, joined
from appliance.settings.reading import load_settings
from tests.language.phrases import phrases

HEADER = 'msgid ""\nmsgstr "Language: de\\n"\n\n'
CASE = 'msgid "Case {number}"\nmsgstr "Fall {number} läuft"\n'


def test_the_chinese_catalogue_has_every_phrase_and_no_other():
    translated = load_language("zh_CN").translations._catalog.keys() - {""}
    assert translated == set(phrases())
    assert "model-translated" in (bundled.LANGUAGES / "zh_CN.po").read_text().lower()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_units_own_catalogue_translates_phrases_and_leaves_names(tmp_path, encoding, newline):
    (tmp_path / "De.PO").write_text(HEADER + CASE, encoding=encoding, newline=newline)
    (tmp_path / "box.toml").write_text('monitor.language = "De.PO"')
    language = load_language(load_settings(tmp_path / "box.toml").monitor.language)
    words = joined([Phrase("Case {number}", number="{0}"), "Case {number}", Phrase("Saved")])
    assert (words, language.of(words)) == (
        "Case {0}; Case {number}; Saved",
        "Fall {0} läuft; Case {number}; Saved",
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ((HEADER + CASE).encode("cp1252"), "not UTF-8"),
        (CASE.encode(), "no Language"),
        ((HEADER + CASE.replace("Fall {number}", "Fall {nummer}")).encode(), "differ"),
        ((HEADER + CASE.replace("Fall {number}", "Fall {number.real}")).encode(), "differ"),
        ((HEADER + "Case = Fall").encode(), "not a valid catalogue"),
        (b"#" * 1_000_001, "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_in_a_catalogue_is_named(tmp_path, content, cause):
    (tmp_path / "de.po").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        load_language(str(tmp_path / "de.po"))


def test_an_unknown_language_lists_ours():
    with pytest.raises(UserError, match="en, zh_CN"):
        load_language("zh")
