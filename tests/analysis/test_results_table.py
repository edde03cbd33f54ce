"""The results table, from made-up draws: against the families' own distributions, and closed forms."""

import csv
import io
from types import SimpleNamespace

import numpy as np
import pytest

from bayescli.analysis.estimates.r_squared import marginal_r_squared
from bayescli.analysis.estimates.support import leanings
from bayescli.analysis.estimates.table import results_tables
from bayescli.analysis.loo.metrics import fit_metrics
from bayescli.analysis.summaries import summarise_parameters
from bayescli.model.fitted import Fitted, Posterior
from bayescli.outputs.results_table import conditions, results_files
from bayescli.spec.records import Report
from components.examples import build, columns_for
from modelling import model_of, study


def fitted(model, draws=400, spread=0.0, **values):
    """Coefficients vary about their start by `spread`, and the other blocks are constant."""
    blocks = {
        key: np.tile(np.reshape(values.get(key, b.start), (-1, 1)), draws) * 1.0
        for key, b in model.layout.items()
    }
    blocks["b"] += spread * np.random.default_rng(0).normal(size=blocks["b"].shape)
    return Fitted(model, Posterior(model.layout, blocks, {}, {"lp__": np.zeros((1, draws))}), None, None, ())


def tables_of(fit, metrics=None, **report):
    return results_tables([fit], summarise_parameters([fit], Report(**report))[1], metrics, Report(**report))


def estimates_of(fit, **report):
    return {each.name: each for table in tables_of(fit, **report) for each in table.estimates}


def odds(p):
    return p / (1 - p)


# Each takes the mean, and the probability of exceeding a value.
@pytest.mark.parametrize(
    ("family", "name", "quantity"),
    [
        ("bernoulli", "Odds ratio", lambda mean, _: odds(mean)),
        ("bernoulli(log)", "Risk ratio", lambda mean, _: mean),
        ("bernoulli(cloglog)", "Hazard ratio", lambda mean, _: -np.log1p(-mean)),
        ("beta", "Odds ratio", lambda mean, _: odds(mean)),
        ("negbinomial", "Rate ratio", lambda mean, _: mean),
        ("zero_inflated_poisson", "Rate ratio", lambda mean, _: mean),
        ("gamma", "Ratio of means", lambda mean, _: mean),
        ("lognormal", "Ratio of medians", lambda mean, _: mean),
        ("cox", "Hazard ratio", lambda _, above: -np.log(above(0.5))),
        ("cumulative", "Odds ratio", lambda _, above: odds(above(1))),
        ("cumulative(cloglog)", "Hazard ratio", lambda _, above: -np.log(above(1) / above(0))),
        ("sratio", "Odds ratio", lambda _, above: odds(above(1) / above(0))),
        ("sratio(cloglog)", "Hazard ratio", lambda _, above: -np.log(above(1) / above(0))),
        ("cratio", "Odds ratio", lambda _, above: odds(above(1) / above(0))),
        ("acat", "Odds ratio", lambda mean, _: mean[:, 2] / mean[:, 1]),
        ("categorical", "Odds ratio", lambda mean, _: mean[:, -1] / mean[:, 0]),
    ],
)
def test_a_ratio_is_that_of_the_quantity_that_it_names(family, name, quantity):
    columns = {"own": columns_for(family.partition("(")[0] if family != "categorical" else "acat")["own"]}
    model = model_of(columns | {"x": np.arange(96) % 2}, "own ~ x", family)
    fit = fitted(
        model, 2, b=np.linspace(-0.9, 0.4, model.coefficients.size) if model.coefficients.size > 1 else 0.4
    )
    rows = model.rows.take(np.arange(2))
    values, outcome = model.values_on(rows, fit.posterior.blocks), model.outcome
    mean = None if outcome.is_open_ended else outcome.mean(rows.observed, values)
    [[without, with_x], _] = quantity(mean, lambda y: 1 - outcome.cdf(rows.observed, values, y))
    slope = [each for each in estimates_of(fit).values() if each.ratio][-1]
    assert (slope.ratio.name, slope.as_ratio.median) == (name, pytest.approx(with_x / without))


@pytest.mark.parametrize(
    ("formula", "family", "named"),
    [
        ("y ~ x + (1 | school)", "gaussian", {}),
        ("count ~ x", "poisson(identity)", {}),
        ("won ~ x", "bernoulli(probit)", {}),
        ("grade ~ x", "cratio(cloglog)", {}),
        (["grade ~ x", "disc ~ 0 + z"], "cumulative", {}),
        ("won ~ 0 + arm + poly(x, 2) + s(z, k = 4)", "bernoulli", {}),
        ("w | cens(won) ~ x", "weibull", {"x": "Time ratio"}),
        ("w | cens(won) ~ x + (1 | school)", "lognormal", {"x": "Time ratio"}),
        (["w | cens(won) ~ x", "shape ~ x"], "weibull", {"x": "Ratio of means"}),
        (["count ~ x", "zi ~ z"], "zero_inflated_poisson", {"x": "Rate ratio", "zi~z": "Odds ratio"}),
    ],
)
def test_only_what_is_a_ratio_is_given_as_one(formula, family, named):
    fit = fitted(model_of(study(), formula, family))
    assert {name: each.ratio.name for name, each in estimates_of(fit).items() if each.ratio} == named
    assert not any(each.ratio for each in estimates_of(fit, exponentiate=False).values())


def test_signs_ropes_and_narrowest_intervals_come_from_the_draws():
    fit = fitted(model_of(study(), "won ~ x", "bernoulli"), 40_000, 1.0, b=[0, 1])
    intercept, x = estimates_of(fit, rope=(-1, 1), kind="hdi").values()
    assert [*x.signs, x.in_rope] == pytest.approx([0.8413, 0.1587, 0.4772], abs=0.007)
    assert x.as_ratio.upper == pytest.approx(np.exp(1 + 1.645), rel=0.04)  # and not exp(1 + 1.96)
    assert intercept.in_rope is None and estimates_of(fit)["x"].in_rope is None
    assert estimates_of(fit, rope=(1 / np.e, np.e))["x"].in_rope == x.in_rope


def test_r_squared_agrees_with_the_shares_of_variance():
    """Slopes, groups and noise have variances 4, 1 and 2.25, and are exactly uncorrelated."""
    x, u, e = np.array(np.meshgrid([-1, 1], [-1, 1, -1, 1], [-1.5, 1.5])).reshape(3, -1)
    group = np.meshgrid([0, 0], np.arange(4), [0, 0])[1].ravel()
    model = model_of({"x": x, "g": group, "y": 7 + 2 * x + u + e}, "y ~ x + (1 | g)")
    fit = fitted(model, b=[7, 2], r_1=[-1, 1, -1, 1])
    [table] = tables_of(fit, fit_metrics([fit], None, Report()))
    assert table.marginal_r_squared.median == pytest.approx(4 / 7.25)
    assert table.r_squared.median == pytest.approx(5 / 7.25)
    assert (table.rows, table.groups) == (16, {"g": 4})
    assert marginal_r_squared([fit], 1.0 * (u > 0), Report()).median == pytest.approx(4 / 6.25)


def test_each_parameter_is_in_one_outcomes_table():
    model = build("rescor")
    tables = tables_of(fitted(model))
    assert [table.outcome for table in tables] == ["y", "z", "w", ""]
    main = [name for name, is_main in zip(model.names, model.is_main, strict=True) if is_main]
    assert sorted(each.name for table in tables for each in table.estimates) == sorted(main)


@pytest.mark.parametrize(
    ("leverage", "residual", "found"),
    [(0.02, 1, ""), (0.02, 6, "moved"), (0.7, 0, "informed"), (0.7, 0.5, "moved")],
)
def test_leaning_on_a_row_follows_the_normal_model(leverage, residual, found):
    """Without the row, z moves by sqrt(h) * r / (1 - h), and its variance grows by h / (1 - h)."""
    z, unrelated = np.random.default_rng(0).normal(size=(2, 1, 4000))
    density = -((residual - leverage**0.5 * z) ** 2) / 2
    named = {"z": z, "unrelated": unrelated, "both": np.vstack([z, *[unrelated] * 300])}
    assert leanings(named.items(), density - density.mean()) == {"z": found, "unrelated": "", "both": found}


def test_a_cox_table_is_of_hazard_ratios_with_events_and_references():
    columns = study()
    fit = fitted(model_of(columns, "w | cens(won) ~ x + arm", "cox"), spread=0.1)
    spec = SimpleNamespace(report=Report(), name="trial", title="A trial")
    document = {"prior_only": False, "diagnostics": {"problems": [], "draws": 400}}
    files = results_files(SimpleNamespace(tables=tables_of(fit), spec=spec), document)
    text = files["table.md"].decode()
    assert "| Intercept" not in text and "| sbhaz" not in text and b"sbhaz[1]" in files["table.csv"]
    assert f"| Rows with an event | {np.sum(np.asarray(columns['won']) == 0)} |" in text
    assert f"Reference level: arm = {min(columns['arm'])}." in text
    ratios = [line.split(" | ")[3] for line in text.splitlines() if line.startswith(("| x", "| arm"))]
    assert len({len(each.partition(".")[2]) for each in ratios}) == 1 < len(ratios)
    assert b"\\caption{A trial: estimates for w}\n\\label{tab:trial}" in files["table.tex"]


def test_users_text_stays_text_in_every_file():
    label = "<b>|50% & $a_1^~#{\\x}*\n"
    columns = {"won": study()["won"], "=g": np.resize(["0", label], 96)}
    fit = fitted(model_of(columns, "won ~ `=g`", "bernoulli"), spread=0.1, b=[0, -1])
    results = SimpleNamespace(
        tables=tables_of(fit), spec=SimpleNamespace(report=Report(), name="a}%", title=label)
    )
    document = {"prior_only": False, "diagnostics": {"problems": [1], "draws": 400}}
    files = {name: content.decode() for name, content in results_files(results, document).items()}
    _, row, rows = csv.DictReader(io.StringIO(files["table.csv"]))
    assert label.strip() in row["term"] and row["term"][0] != "=" and rows["estimate"] == "96"
    assert float(row["ratio"]) == pytest.approx(np.exp(float(row["estimate"])), rel=1e-5)
    assert r"\<b\>\|50% \& \$a\_1\^\~\#{\\x}\*" in files["table.md"]
    assert r"\textless{}b\textgreater{}\textbar{}50\% \& \$a\_1\textasciicircum{}" in files["table.tex"]
    assert r"\textasciitilde{}\#\{\textbackslash{}x\}{*}" in files["table.tex"]
    assert all("do not rely" in files[name] for name in ("table.md", "table.tex"))


@pytest.mark.parametrize("coding", ["sum", "helmert", "poly", "treatment"])
def test_the_note_on_products_says_which_labels_are_averaged_over(coding):
    columns = {"k": np.arange(24) % 5, "x": np.arange(24), "arm": [*"abc"] * 8}
    fit = fitted(model_of(columns, "k ~ x * arm", "poisson", contrasts={"arm": coding}), spread=0.1)
    [table] = results_tables([fit], summarise_parameters([fit], Report())[1], None, Report())
    note = conditions(table.estimates)
    assert ("except for arm" in note) == ("geometric mean" in note) == (coding != "treatment")
