"""What `sample` takes. The command line shows this without loading any library."""

from nludiv.base.settings import settings_of
from nludiv.masking import Masking
from nludiv.selection.options import SETTINGS

SAMPLE_SIZE = 300
ASKED = 10_000
"""How many requests a candidate model is asked, if it must be called."""
SAMPLE_SETTINGS = {name: SETTINGS[name] for name in ("seed", "checked", "keep", "exclude")} | settings_of(
    Masking
)
