"""What the endoscopist sees: drawing, the monitor and the annotated video."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # it would land in the JSON on stdout
