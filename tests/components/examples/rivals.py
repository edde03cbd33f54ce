"""Maps with so many areas that their effects can take the place of the noise."""

import tempfile
from pathlib import Path

_FOLDER = tempfile.TemporaryDirectory()
_PAIRS = Path(_FOLDER.name, "pairs.csv")
_PAIRS.write_text("from,to\n" + "".join(f"{n},{n + 1}\n" for n in range(49)))
_W = {"matrices": {"W": {"pairs": str(_PAIRS)}}}

MODELS = {"bym2 beside a noise": ("y ~ x + car(W, gr = pupil) + (1 | item)", None, None, _W)}
