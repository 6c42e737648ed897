"""Speaks prompts through the monitor's audio, with espeak-ng's voice."""

import io
import shutil
import subprocess
import time

from appliance.errors import UserError
from appliance.language.catalogue import Language
from appliance.language.phrase import Phrase
from appliance.system.device_thread import DeviceThread

_TICK_S = 0.02
_KEEPS_S = 1.0
_LONGEST_S = 2.0  # to make the sound
_VOICES = {"zh": "cmn"}  # where espeak-ng's name is not the language's code


class Speaker:
    def __init__(self, language: Language, output: str) -> None:
        """`output` is an audio device's name, or empty for the system's own."""
        if not shutil.which("espeak-ng"):
            raise UserError("speech needs espeak-ng; install it, or change [sounds]")
        code = language.code.partition("_")[0]
        self._language, self._voice, self._output = language, _VOICES.get(code, code), output
        self._wanted: tuple[str, float] | None = None
        self.device = DeviceThread(Phrase("speaker"), output or "default", self._serve)

    def say(self, words: str) -> None:
        """Now or never, and in place of whatever is being said."""
        self._wanted = words, time.monotonic()

    def close(self) -> None:
        self.device.close()

    def _serve(self, device: DeviceThread) -> None:
        import pygame  # not at the top, so that its greeting can be switched off first

        try:
            pygame.mixer.init(devicename=self._output or None)
            self._voiced("1")  # a voice that is missing shows before it is needed
            while device.rest(_TICK_S):
                wanted, self._wanted = self._wanted, None
                if wanted and time.monotonic() - wanted[1] <= _KEEPS_S:
                    sound = pygame.mixer.Sound(self._voiced(self._language.of(wanted[0])))
                    pygame.mixer.Channel(0).play(sound)
                device.note_working()
        except (pygame.error, subprocess.SubprocessError) as error:
            raise OSError from error
        finally:
            pygame.mixer.quit()

    def _voiced(self, words: str) -> io.BytesIO:
        command = ["espeak-ng", "-v", self._voice, "-b", "1", "--stdin", "--stdout"]
        made = subprocess.run(
            command, input=words.encode(), capture_output=True, check=True, timeout=_LONGEST_S
        )
        return io.BytesIO(made.stdout)
