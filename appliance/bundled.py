"""Files that ship with the program. A wheel has them in the package, a checkout at its top."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

DEFAULTS = _ROOT / "config" / "defaults.toml"
PROCESSORS = _ROOT / "config" / "processors"
PROTOCOLS = _ROOT / "config" / "protocols"
LANGUAGES = _ROOT / "config" / "languages"
REPORT_TERMS = _ROOT / "config" / "report_terms.toml"
EXAM_SCHEMA = _ROOT / "config" / "exam.schema.json"
STARTER_PACK = _ROOT / "engines" / "packs" / "starter"
SLIDE_PACK = _ROOT / "engines" / "packs" / "colon-slides"
PHANTOM_CLIP = _ROOT / "engines" / "phantom" / "exam.mp4"
TEXT_FINDER = _PACKAGE / "capture" / "text-finder.onnx"


def font(weight: str) -> Path:
    """The one typeface of the monitor, the reports and the plots, such as Regular or Bold."""
    from font_roboto import Roboto  # the installer runs with few packages

    return Path(Roboto).with_stem(f"Roboto-{weight}")
