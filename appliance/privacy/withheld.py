"""Why a picture is not on record."""

from enum import Enum


class Withheld(Enum):
    OUTSIDE = "outside"
    UNSURE = "presence_unsure"
    UNCHECKED = "unchecked"
    COVERED = "covered"
    NO_PICTURE = "no_picture"
    DISK = "disk"
