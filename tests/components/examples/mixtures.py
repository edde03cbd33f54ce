"""Mixtures of families."""

import numpy as np

from components.examples.outcomes import several

MODELS = {
    "mixture": ("peaks ~ x", "mixture(gaussian, gaussian)"),
    "mixture with predicted shares": (
        ["peaks | weights(w) + trunc(lb = -9) ~ 1", "mu2 ~ x + (1 | school)", "sigma1 ~ z", "theta2 ~ z"],
        "mixture(gaussian, gaussian)",
    ),
    "mixture ordered by sigma": (
        "peaks ~ 1",
        'mixture(gaussian, nmix = 3, order = "sigma")',
        {"theta": "dirichlet(3)"},
    ),
    "two mixtures": several(
        ("peaks ~ z", "mixture(student, student)"),
        ("count ~ 1", "mixture(poisson(sqrt), negbinomial)"),
        priors={"theta": "dirichlet(2)"},
    ),
}


def columns(study):
    return {"peaks": study["y"] + 12 * (np.arange(len(study["y"])) % 5 < 2)}
