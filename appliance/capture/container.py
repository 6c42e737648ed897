"""Opens a video's file, and finds the film in it as a player would."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from appliance.capture.dicom_video import embedded_video
from appliance.errors import UserError

LONGEST_SIDE = 4096
# FFmpeg decodes a frame or two merely to open a file, unless it is told that they are too large.
DECODER_LIMIT = {"max_pixels": str((LONGEST_SIDE + 64) ** 2)}
# Windows recorders write titles in their own code page, which PyAV refused before version 19.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
_NO_FILM = av.stream.Disposition.attached_pic | av.stream.Disposition.timed_thumbnails


@contextmanager
def opened_film(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    with ExitStack() as stack:
        inner = stack.enter_context(embedded_video(path))
        try:
            # A name such as "09:30.mp4" is a file, and a playlist must not lead to the network.
            options = {"protocol_whitelist": "file", **DECODER_LIMIT}
            container = av.open(inner or f"file:{path}", "r", options=options, **_ANY_TITLE)
        except av.FFmpegError as error:
            cause = error.strerror if isinstance(error, OSError) else "truncated, or not a video"
            raise UserError(f"cannot read {path}: {cause}; copy it again") from error
        stack.enter_context(container)
        if not (films := [s for s in container.streams.video if not s.disposition & _NO_FILM]):
            raise UserError(f"{path} has no video in it; give a recording of the exam")
        if not (playable := [stream for stream in films if stream.codec_context]):
            raise UserError(f"{path} is in a coding that cannot be read; convert it to H.264")
        yield container, max(playable, key=_rank)


def _rank(stream: av.VideoStream) -> tuple[bool, bool, int]:
    """One that moves, then the one marked as the default, and then the largest."""
    default = bool(stream.disposition & av.stream.Disposition.default)
    return stream.frames != 1, default, stream.codec_context.width * stream.codec_context.height
