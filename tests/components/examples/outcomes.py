"""Models with several outcomes."""

import numpy as np


def several(*outcomes, priors=None, **keys):
    listed = [{"formula": formula, "family": family} for formula, family in outcomes]
    return None, None, priors, {"outcomes": listed, **keys}


MODELS = {
    "mediation": several(("y ~ x + arm", "gaussian"), ("won ~ x + y", "bernoulli")),
    "shared groups": several(
        (["y ~ x + (1 |p| school)", "sigma ~ z"], "student"),
        ("count ~ s(x, k = 4) + (z |p| school)", "negbinomial"),
    ),
    "two ordinal outcomes": several(
        ("grade ~ x + (1 | school)", "cumulative"),
        ("dose ~ z + (1 | item)", "sratio"),
        ("arm ~ z", "categorical"),
    ),
    "a nonlinear outcome": several(
        (["y ~ a * exp(k * x)", "a + k ~ 1"], "gaussian"),
        ("w | trunc(lb = 0.4) ~ mo(dose)", "lognormal"),
        ("z | trunc(ub = 5) ~ x", "gaussian"),
        priors={"a": "normal(1, 1)", "y~k": "normal(0, 0.3)", "z~slopes": "horseshoe(3)"},
    ),
    "bound outcomes": ("mvbind(y, z) | weights(w) ~ x + (1 | school)", None, None, {"rescor": False}),
    "rescor": ("mvbind(y, z, log(w)) ~ x + (1 |p| school)", None, {"rescor": "lkj(2)"}),
    "weighted rescor": several(
        ("y | weights(w) ~ x + arm", "gaussian"), ("z | weights(w) ~ mo(dose)", "gaussian"), rescor=True
    ),
    "rescor with scales": several(
        (["y | weights(w) ~ x", "sigma ~ z"], "gaussian"),
        ("count | se(w, sigma = TRUE) + weights(w) ~ 1", "gaussian(log)"),
        rescor=True,
    ),
    "Student rescor": ("mvbind(y, z) ~ x", "student"),
    "rescor with gaps": several(
        (["patchy | mi() ~ x", "sigma ~ z"], "student"),
        ("sparse | mi() ~ z", "student"),
        ("y ~ 1", "student"),
        rescor=True,
    ),
    "multinomial": ("cbind(count, dose, won) ~ x + (1 |p| school)", "multinomial"),
    "dirichlet": (["cbind(sand, silt, clay) | weights(w) ~ x", "phi ~ z"], "dirichlet"),
    "two wholes and an outcome": several(
        ("cbind(sand, silt, clay) ~ 1", "dirichlet"),
        ("y ~ x + sand", "gaussian"),
        ("cbind(dose, won) ~ 1", "multinomial"),
    ),
}


def columns(study):
    shares = np.random.default_rng(3).dirichlet([2, 3, 4], len(study["x"]))
    row, noise = np.arange(len(shares)), np.random.default_rng(4).normal(size=(2, len(shares)))
    patchy, sparse = np.where([row % 4 == 0, row % 3 == 0], np.nan, study["y"] + noise)
    return dict(zip(("sand", "silt", "clay"), shares.T, strict=True)) | {"patchy": patchy, "sparse": sparse}
