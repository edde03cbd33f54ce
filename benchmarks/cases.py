"""What the benchmarks time: a spec, and the command to run on it."""

from dataclasses import dataclass, field

from inputs import WRITERS

TABLES_ONLY = "fit job.yaml --no-plots"


@dataclass(frozen=True)
class Case:
    """`before` runs first and is not timed. `other.yaml` is the spec with a smaller formula."""

    spec: dict = field(default_factory=dict)
    command: str = TABLES_ONLY
    before: str = ""
    ending: str = "csv"


def _model(formula: str | list[str], family: str = "gaussian", **priors: str) -> Case:
    return Case({"formula": formula, "family": family} | ({"priors": priors} if priors else {}))


_OUTCOMES = {
    "y": "gaussian student skew_normal asym_laplace",
    "time": "lognormal shifted_lognormal gamma weibull exponential",
    "share": "beta",
    "won": "bernoulli bernoulli(probit)",
    "hits | trials(n)": "binomial beta_binomial",
    "count": "poisson negbinomial",
    "grade": "categorical cumulative cumulative(probit) sratio acat",
    "count0": "zero_inflated_poisson zero_inflated_negbinomial hurdle_poisson hurdle_negbinomial",
    "hits0 | trials(n)": "zero_inflated_binomial",
    "time0": "hurdle_gamma hurdle_lognormal",
    "share0": "zero_inflated_beta",
    "share01": "zero_one_inflated_beta",
}
_TERMS = {
    "interactions": _model("y ~ x * z * arm + poly(w, 3)"),
    "splines": _model("y ~ ns(x, df = 6) + bs(z, df = 6)"),
    "smooth": _model("y ~ s(x) + s(z, by = arm) + arm"),
    "smooth logistic": _model("won ~ s(x) + z", "bernoulli"),
    "monotonic": _model("grade ~ x + mo(dose)", "cumulative"),
    "intercepts": _model("yg ~ x + z + (1 | site)"),
    "slopes": _model("yg ~ x + z + (x | site)"),
    "nested": _model("yg ~ x + z + (1 | region/site)"),
    "crossed": _model("yg ~ x + z + (1 | site) + (1 | item)"),
    "slopes logistic": _model("wong ~ x + z + (x | site) + (1 | item)", "bernoulli"),
    "distributional": _model(["y ~ x + z", "sigma ~ x + arm"]),
    "nonlinear": _model(
        ["curve ~ a * exp(k * x)", "a ~ 0 + arm", "k ~ 1"], a="normal(2, 2)", k="normal(0, 1)"
    ),
    "horseshoe": _model("y ~ x * z * arm + w", slopes="horseshoe()"),
    "r2d2": _model("y ~ x * z * arm + w", slopes="r2d2()"),
    "weights": _model("count | weights(w) ~ x + z", "negbinomial"),
    "se": _model("y | se(w, sigma = TRUE) ~ x + z"),
    "censored weibull": _model("time | cens(cut) ~ x + z", "weibull"),
    "censored lognormal": _model("time | cens(cut) ~ x + z", "lognormal"),
    "truncated": _model("time | trunc(lb = 0.3) ~ x + z", "lognormal"),
    "imputed": Case({"formula": "y ~ x + gappy", "dataset": {"path": "study.csv", "missing": "impute"}}),
}
_NEWDATA = {
    "a": {"from": "data", "set": {"arm": "a"}},
    "b": {"from": "data", "set": {"arm": "b"}},
    "line": {"grid": {"x": {"from": -2, "to": 2}, "arm": "all", "z": [0]}},
    "arms": {"grid": {"arm": "all", "x": [0], "z": [0]}},
}
_QUESTIONS = {
    "average effect": "mean(expected(a) - expected(b))",
    "every row": "expected(data)",
    "simulated": "quantile(predicted(data), 0.9)",
    "by group": "mean(expected(data), by = data$site, weights = data$w)",
    "slope": "mean(slope(data, x))",
    "cdf": "mean(cdf(data, 1))",
}
_PICTURES = {
    "newdata": _NEWDATA,
    "questions": {
        **{k: {"ask": "expected(arms)", "plot": k} for k in ("histogram", "density", "halfeye", "interval")},
        "curve": {"ask": "expected(line)", "plot": {"x": "x", "color": "arm", "lines": 50, "points": True}},
    },
    "plots": {"scatter": {"kind": "scatter", "x": "x", "y": "y"}, "bars": {"kind": "bars", "x": "arm"}},
}

CASES = {
    **{
        f"family: {f}": _model(f"{y} ~ x + z + arm", f)
        for y, names in _OUTCOMES.items()
        for f in names.split()
    },
    **{f"term: {name}": case for name, case in _TERMS.items()},
    **{f"file: {ending}": Case(ending=ending) for ending in WRITERS},
    **{f"question: {n}": Case({"newdata": _NEWDATA, "questions": {"q": q}}) for n, q in _QUESTIONS.items()},
    "plots: automatic, with the report": Case(command="fit job.yaml"),
    "plots: every kind": Case(_PICTURES, "fit job.yaml"),
    "plots: groups": Case(_TERMS["slopes"].spec, "fit job.yaml"),
    "command: --help": Case(command="--help"),
    "command: schema": Case(command="schema"),
    "command: init": Case(command="init study.csv"),
    "command: describe": Case(command="describe study.csv"),
    "command: explain": Case(command="explain job.yaml --stan"),
    "command: fit, a wrong spec": Case({"formula": "y ~ xx"}),
    "command: fit, unchanged": Case(command="fit job.yaml", before="fit job.yaml"),
    "command: fit --prior-only": Case(command=f"{TABLES_ONLY} --prior-only"),
    "command: ask": Case(command="ask job.yaml x>0", before=TABLES_ONLY),
    "command: predict": Case(command="predict job.yaml study.csv -o predicted.csv", before=TABLES_ONLY),
    "command: verify": Case(command="verify job.yaml", before=TABLES_ONLY),
    "command: compare": Case(command="compare job.yaml other.yaml --no-plots"),
    "command: compare --cv kfold": Case(command="compare job.yaml other.yaml --no-plots --cv kfold"),
    "command: calibrate": Case(command="calibrate job.yaml --no-plots"),
}
