"""Models with several outcomes."""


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
}
