"""What the monitor answers to a press: that it is done, or why not."""

from dataclasses import dataclass
from typing import Literal

from appliance.language.phrase import Phrase
from appliance.settings.model import Action

HOLD_S = 2.0  # a slow foot takes over a second
_SHOWN_S = 3.0
UNREADABLE_CODE = Phrase("That barcode could not be read")

ACTION_WORDS: dict[Action, Phrase] = {
    "bookmark": Phrase("Bookmark"),
    "confirm": Phrase("Confirm a site"),
    "suspend": Phrase("Suspend or resume marks"),
    "biopsy": Phrase("Biopsy, new jar"),
    "piece": Phrase("Biopsy, same jar"),
    "dismiss": Phrase("Dismiss a finding"),
    "undo": Phrase("Undo"),
    "mute": Phrase("Mute or unmute"),
    "type": Phrase("Change the exam's type"),
    "exam": Phrase("End or start the exam"),
    "magnify": Phrase("Magnified or not"),
}


@dataclass(frozen=True, eq=False)
class Reply:
    words: str
    outcome: Literal["done", "refused", "waiting"]
    until_s: float
    """On the source's clock. One that is waiting counts down to it."""
    with_picture: bool = False


class Replies:
    def __init__(self) -> None:
        self.current: Reply | None = None
        self.now_s = 0.0

    def step(self, now_s: float) -> None:
        self.now_s = now_s
        if self.current and now_s >= self.current.until_s:
            self.current = None

    def done(self, words: str, with_picture: bool = False) -> None:
        self.current = Reply(words, "done", self.now_s + _SHOWN_S, with_picture)

    def refuse(self, why: str) -> None:
        self.current = Reply(why, "refused", self.now_s + _SHOWN_S)

    def withdraw(self, words: str) -> None:
        if self.current and self.current.words is words:
            self.current = None

    def wait(self, words: str, seconds: float, with_picture: bool = False) -> Reply:
        self.current = Reply(words, "waiting", self.now_s + seconds, with_picture)
        return self.current
