"""A processor profile fixes the picture's place, instead of leaving it to be found."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from appliance import bundled
from appliance.capture.layout import Layout, circle, octagon
from appliance.geometry import Size
from appliance.settings.documents import Document, checked, ours_or_file, read_toml

Rectangle = tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt]

Share = Annotated[float, Field(ge=0, le=1)]
Level = Annotated[int, Field(ge=0, le=255)]


class Paint(Document):
    """A patch that the processor fills with one colour."""

    at: tuple[NonNegativeInt, NonNegativeInt]
    rgb: tuple[Level, Level, Level]


class Profile(Document):
    screen: tuple[PositiveInt, PositiveInt]
    picture: Rectangle
    shape: Literal["octagon", "circle", "rectangle", "polygon"]
    corner: float = Field(default=0.2, ge=0, le=0.5)
    outline: tuple[tuple[Share, Share], ...] = ()
    text: tuple[Rectangle, ...] = ()
    paint: tuple[Paint, ...] = ()
    ink: Level | None = None
    """The level of the brightest lettering. With `paint`, it is what a new card must match."""

    @model_validator(mode="after")
    def _picture_fits(self) -> "Profile":
        x, y, width, height = self.picture
        if x + width > self.screen[0] or y + height > self.screen[1] or min(width, height) < 64:
            raise ValueError("picture must be x, y, width and height (64 or more) within screen")
        if (self.shape == "polygon") != (len(self.outline) >= 3):
            raise ValueError("a polygon, and no other shape, has an outline of 3 or more points")
        if any(x >= self.screen[0] or y >= self.screen[1] for x, y in (p.at for p in self.paint)):
            raise ValueError("each patch of paint must be within screen")
        return self

    def layout_on(self, size: Size) -> Layout | None:
        """Scaled to this screen, or None if the screen has another shape."""
        scale = size[0] / self.screen[0]
        if abs(self.screen[1] * scale - size[1]) >= 1:
            return None
        x, y, width, height = self.picture
        left, top, right, bottom = (round(edge * scale) for edge in (x, y, x + width, y + height))
        corner = self.corner if self.shape == "octagon" else 0
        blanks = tuple(
            ((a - x) / width, (b - y) / height, (a + c - x) / width, (b + d - y) / height)
            for a, b, c, d in self.text
        )
        outline = circle(width / height) if self.shape == "circle" else octagon(corner)
        return Layout((left, top, right, bottom), self.outline or outline, blanks=blanks)


def load_profile(name: str) -> Profile | None:
    if name == "auto":
        return None
    path = ours_or_file(name, bundled.PROCESSORS, "processor profile", "auto")
    return checked(Profile, read_toml(path), path, "configuration.md")
