"""Groups with some structure. The matrices are written once, to a folder that lasts for the run."""

import tempfile
from pathlib import Path

import numpy as np

from terms.matrices import write_matrix

_FOLDER = tempfile.TemporaryDirectory()
_PLACES = np.arange(9)  # the study has no pupil 8
_RELATED = write_matrix(Path(_FOLDER.name, "related.csv"), 2 * 0.6 ** abs(_PLACES - _PLACES[:, None]))
_PAIRS = Path(_FOLDER.name, "pairs.csv")
_PAIRS.write_text("from,to\n0,1\n1,2\n2,3\n3,8\n0,2\n4,5\n5,6\n7,\n")

_A, _W = {"matrices": {"A": str(_RELATED)}}, {"matrices": {"W": {"pairs": str(_PAIRS)}}}

MODELS = {
    "memberships": ("y ~ x + (x | mm(school, item, pupil, weights = cbind(w, dose, 1)))",),
    "memberships beside groups": ("count ~ x + (1 | mm(school, item)) + (1 | pupil)", "poisson"),
    "strata": ("y ~ x + (x | gr(pupil, by = school < 2))",),
    "related groups": ("y ~ x + (x | gr(pupil, cov = A)) + (1 | pupil)", None, None, _A),
    "related groups in two outcomes": (
        "mvbind(y, z) ~ x + (1 |p| gr(pupil, cov = A))",
        None,
        None,
        _A | {"rescor": False},
    ),
    "bym2": ("count ~ x + car(W, gr = pupil)", "poisson", None, _W),
    "icar": ('y ~ x + car(W, gr = pupil, type = "icar") + (1 | item)', None, None, _W),
}
