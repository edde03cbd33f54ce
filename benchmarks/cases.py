"""What the benchmarks time: a spec, and the command to run on it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from inputs import WRITERS

TABLES_ONLY = "fit job.yaml --no-plots"
_DRAWS = "outputs/job/draws.nc"


@dataclass(frozen=True)
class Case:
    """`before` runs first and is not timed. `other.yaml` is the spec with a smaller formula.

    `python` is run in place of the command, with bayescli imported and the table read as `data`.
    """

    spec: dict = field(default_factory=dict)
    command: str = TABLES_ONLY
    before: str = ""
    ending: str = "csv"
    python: str = ""


def _model(formula: str | list[str], family: str = "gaussian", **priors: str) -> Case:
    return Case({"formula": formula, "family": family} | ({"priors": priors} if priors else {}))


def _limited(left: str, family: str, kept: str) -> Case:
    """Truncated, on the rows that pass the limit."""
    return Case(_model(f"{left} ~ x + z", family).spec | {"dataset": {"path": "study.csv", "filter": kept}})


_OUTCOMES = {
    "y": "gaussian student skew_normal asym_laplace",
    "time": "lognormal shifted_lognormal gamma weibull exponential inverse_gaussian",
    "delay": "exgaussian",
    "angle": "von_mises",
    "time | cens(cut)": "cox",
    "share": "beta",
    "won": "bernoulli bernoulli(probit)",
    "hits | trials(n)": "binomial beta_binomial",
    "count": "poisson negbinomial",
    "grade": "categorical cumulative cumulative(probit) sratio cratio acat",
    "cbind(red, green, blue)": "multinomial",
    "cbind(sand, silt, clay)": "dirichlet",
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
    "imputed": Case({"formula": "y ~ x + gappy", "dataset": {"path": "study.csv", "missing": "impute"}}),
    "50 categories": _model("label ~ x + z", "categorical"),
    "gp": _model("wave ~ gp(x) + z"),
    "gp of two": _model("wave ~ gp(x, z)"),
    "surface": _model("wave ~ s(x, z)"),
    "tensor": _model("wave ~ t2(x, z)"),
    "fourier": _model("series ~ x + fourier(day, period = 7, k = 2)"),
    "ar": _model("series ~ x + z + ar(day)"),
    "ar of counts": _model("counts ~ x + z + ar(day)", "poisson"),
    "unstr": _model("repeated ~ x + z + unstr(visit, patient)"),
    "me": _model("y ~ me(blurred, error) + z"),
    "mi": Case({"outcomes": [{"formula": "y ~ x + mi(gappy)"}, {"formula": "gappy | mi() ~ x"}]}),
    "mm": _model("yg ~ x + z + (1 | mm(site, neighbour))"),
    "gr by": _model("yg ~ x + z + (1 | gr(site, by = site < 10))"),
    "gr cov": Case({"formula": "yg ~ x + (1 | gr(site, cov = A))", "matrices": {"A": "kinship.csv"}}),
    "car": Case(
        _model("cases ~ x + z + car(W, gr = site)", "poisson").spec
        | {"matrices": {"W": {"pairs": "pairs.csv"}}}
    ),
    "cs": _model("grade ~ cs(x) + z", "sratio"),
    "thres": _model("grade | thres(gr = arm) ~ x + z", "cumulative"),
    "mixture": _model("peaks ~ x + z", "mixture(gaussian, gaussian)"),
    "nonlinear with groups": _model(
        ["curve ~ a * exp(k * x)", "a ~ 1 + (1 | site)", "k ~ 1"], a="normal(2, 2)", k="normal(0, 1)"
    ),
    "two outcomes": Case(
        {
            "outcomes": [
                {"formula": "yg ~ x + (1 |p| site)"},
                _model("wong ~ x + (1 |p| site)", "bernoulli").spec,
            ]
        }
    ),
    "correlated residuals": Case({"formula": "mvbind(y, yg) ~ x + z", "rescor": True}),
}
# A family's outcome, and a lower limit for it.
_LIMITS = {
    "gaussian": ("y", -1),
    "student": ("y", -1),
    "skew_normal": ("skewed", 0),
    "lognormal": ("time", 0.8),
    "weibull": ("time", 0.8),
    "gamma": ("time", 0.8),
    "beta": ("share", 0.2),
    "poisson": ("count", 2),
    "negbinomial": ("count", 2),
    "binomial": ("hits", 2),
    "beta_binomial": ("hits", 2),
}


def _with_limits() -> Iterator[tuple[str, Case]]:
    for family, (y, least) in _LIMITS.items():
        left = f"{y} | " + "trials(n) + " * (y == "hits")
        yield f"cens: {family}", _model(f"{left}cens(cut) ~ x + z", family)
        yield f"trunc: {family}", _limited(f"{left}trunc(lb = {least})", family, f"{y} >= {least}")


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
    "means": "means(arm)",
    "contrast": "contrast(means(arm, x = c(-1, 1)), arm)",
    "best": "best(means(arm))",
}
_LONGER = {"columns": ["y", "yg"], "names": "measure", "values": "score"}
_PYTHON = {
    "fit": "bayescli.fit({'formula': 'y ~ x + z + arm'}, data).summary()",
    "ask": f"bayescli.load('{_DRAWS}').ask('mean(expected(new))', new=data).summary()",
    "predict": f"bayescli.load('{_DRAWS}').predict(data)",
    "to_arviz": "bayescli.fit({'formula': 'y ~ x + z + arm'}, data).to_arviz()",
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
    **dict(_with_limits()),
    **{f"file: {ending}": Case(ending=ending) for ending in WRITERS},
    **{f"question: {n}": Case({"newdata": _NEWDATA, "questions": {"q": q}}) for n, q in _QUESTIONS.items()},
    "question: icc": Case(_TERMS["crossed"].spec | {"questions": {"q": "icc()"}}),
    "data: longer": Case(
        {"formula": "score ~ x + measure", "dataset": {"path": "study.csv", "longer": _LONGER}}
    ),
    **{
        f"python: {n}": Case(python=code, before=TABLES_ONLY * (_DRAWS in code))
        for n, code in _PYTHON.items()
    },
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
    "command: ask --draws": Case(command="ask job.yaml expected(data) --draws d.parquet", before=TABLES_ONLY),
    "command: predict from draws.nc": Case(command=f"predict {_DRAWS} study.csv", before=TABLES_ONLY),
    "command: predict to Parquet": Case(
        command="predict job.yaml study.csv -o p.parquet", before=TABLES_ONLY
    ),
    "command: score": Case(command="score job.yaml study.csv --no-plots", before=TABLES_ONLY),
    "command: export": Case(command="export job.yaml exported"),
    "command: fit --by": Case({"formula": "y ~ x + z"}, f"{TABLES_ONLY} --by arm"),
    "command: power": Case(
        command="power job.yaml --from fit --rows 100 --success x>0 --simulations 20 --no-plots",
        before=TABLES_ONLY,
    ),
    "command: verify": Case(command="verify job.yaml", before=TABLES_ONLY),
    "command: compare": Case(command="compare job.yaml other.yaml --no-plots"),
    "command: compare --cv kfold": Case(command="compare job.yaml other.yaml --no-plots --cv kfold"),
    "command: calibrate": Case(command="calibrate job.yaml --no-plots"),
}
