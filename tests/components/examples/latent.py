"""Predictors that are measured with error, or missing."""

import numpy as np

from components.examples.outcomes import several

MODELS = {
    "measurement error": (
        ["y ~ me(z, most) * arm + me(z, most):me(dose, some) + (1 | school)", "sigma ~ me(z, most)"],
    ),
    "measured beside counts": ("count ~ x + me(z, some)", "negbinomial"),
    "gaps": several(
        ("y_gaps | mi() ~ x + mi(z_gaps) * mi(w_gaps)", "student"),
        ("z_gaps | mi() ~ x", "gaussian"),
        ("w_gaps | mi() ~ mi(z_gaps)", "gamma"),
    ),
}


def columns(study):
    place = np.arange(len(study["x"]))
    gaps = {
        f"{name}_gaps": np.where(place % step == 3, np.nan, study[name])
        for name, step in zip("yzw", (7, 19, 23), strict=True)
    }
    return gaps | {"most": study["w"] * (place % 4 == 0), "some": 0.4 * (place % 8 == 0)}
