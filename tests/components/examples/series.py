"""Models whose rows form series."""

import numpy as np

MODELS = {
    "autoregression": ("y ~ x + ar(day)",),
    "autoregression with gaps": ("log(w) ~ x + (1 | pupil) + ar(week, gr = pupil, p = 2)", "student"),
    "unstructured": (["y ~ x + unstr(visit, patient)", "sigma ~ z"],),
    "nonlinear series": (
        ["y ~ a * exp(k * x) + ar(day)", "a + k ~ 1"],
        "gaussian",
        {"a": "normal(1, 1)", "k": "normal(0, 0.3)"},
    ),
    "latent series": ("count ~ x + ar(week, gr = pupil, p = 2)", "poisson"),
    "two series": (
        None,
        None,
        None,
        {"outcomes": [{"formula": "y ~ x + ar(day)"}, {"formula": "z ~ x + unstr(visit, patient)"}]},
    ),
}


def columns(study):
    place, rng = np.arange(len(study["y"])), np.random.default_rng(3)
    cells = rng.permutation(120)[: len(place)]
    return {
        "day": cells,
        "week": place // 8 + (place > 50),
        "visit": cells % 3,
        "patient": cells // 3,
    }
