"""Empty outcomes given a table's others, against dense matrices. The draws are made up."""

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.questions.predictions import predict_cases
from bayescli.dataset.newdata import build_cases
from bayescli.errors import UserError
from bayescli.outputs.predictions import idle_medians, prediction_columns

RNG = np.random.default_rng(8)
ROWS = 24
DATA = {
    "t": np.arange(ROWS) % 6,
    "g": np.arange(ROWS) // 6,
    "k": RNG.poisson(3, ROWS),
    **dict(zip("xyuv", RNG.normal(size=(4, ROWS)), strict=True)),
}
AR, SIGMA, NU = 0.8, 0.5, 5.0
SERIES = {"Intercept": 1, "x": 0.5, "sigma": SIGMA, "ar[1]": AR, "nu": NU}
FORMULA = "y ~ x + ar(t, gr = g)"
MATRIX = np.array([[1, 0.7, -0.4], [0.7, 1, 0.1], [-0.4, 0.1, 1]])
RESCOR = {"rescor(y,u)": 0.7, "rescor(y,v)": -0.4, "rescor(u,v)": 0.1, "nu": NU}
RESCOR |= {f"{y}~{name}": SERIES[name] for y in "yuv" for name in ("Intercept", "x", "sigma")}
FAMILIES = pytest.mark.parametrize("family", ["gaussian", "student"])


def conditional(scale, known, family):
    """The centre, scale matrix and freedom of the residuals that come after the known ones."""
    n = len(known)
    slopes = np.linalg.solve(scale[:n, :n], scale[:n, n:]).T
    rest = scale[n:, n:] - slopes @ scale[:n, n:]
    if family == "gaussian":
        return slopes @ known, rest, 1e9
    return slopes @ known, rest * (NU + known @ np.linalg.solve(scale[:n, :n], known)) / (NU + n), NU + n


def in_series(known, asked, family="gaussian"):
    times = np.array([*known, *asked])
    scale = SIGMA**2 / (1 - AR**2) * AR ** np.abs(times[:, None] - times)
    return conditional(scale, np.array(list(known.values())), family)


def below(value, centre, scale, freedom):
    return stats.t(freedom, centre, np.sqrt(np.diag(scale))).cdf(value)


def assert_drawn_from(draws, centre, scale, freedom):
    z = np.linalg.solve(np.linalg.cholesky(scale), draws - centre[:, None])
    assert stats.kstest((z**2).mean(axis=0), stats.f(len(z), freedom).cdf).pvalue > 0.001
    assert stats.kstest(z.sum(axis=0) / np.sqrt(len(z)), stats.t(freedom).cdf).pvalue > 0.001


def fitted_residuals(group):
    own = DATA["g"] == group
    return dict(zip(DATA["t"][own], (DATA["y"] - 1 - DATA["x"] / 2)[own], strict=True))


def predictions(fit):
    cases = build_cases(fit.prepared.spec.newdata, fit.prepared.dataset, fit.prepared.model.table)["new"]
    found = predict_cases(*fit.arguments, cases)
    return {
        name: own for name, own in prediction_columns(found).items() if name not in idle_medians(found)
    }, found


def series(study, rows, family="gaussian", formula=FORMULA, draws=3, **keys):
    return study(
        formula, family, data=DATA, fixed=SERIES, draws=draws, newdata={"new": {"rows": rows, **keys}}
    )


@FAMILIES
@pytest.mark.parametrize(
    ("group", "given", "empty", "with_fitted"),
    [
        (9, {0: 4.0, 3: -1.0}, [1, 2, 5], False),
        (1, {7: 4.0}, [6, 8, 9], True),
        (1, {5: 4.0}, [6, 7], True),
        (1, {0: 4.0}, [1, 2], False),
    ],
    ids=["a new series", "a new reading", "a reading given anew", "empty at fitted times"],
)
def test_empty_rows_follow_from_the_given_rows_of_their_series(
    study, family, group, given, empty, with_fitted
):
    count = len(given)
    rows = {"t": [*given, *empty, 0], "y": [*given.values(), *[None] * len(empty), 50.0]}
    rows |= {"g": [group] * (count + len(empty)) + [20], "x": [2] * count + [0] * (len(empty) + 1)}
    fit = series(study, rows, family, draws=3000)
    known = (fitted_residuals(group) if with_fitted else {}) | {t: y - 2 for t, y in given.items()}
    law = in_series(known, empty, family)
    np.testing.assert_allclose(fit.draws("cdf(new, 2)")[count:-1, 0], below(1, *law), atol=1e-6)
    assert_drawn_from(fit.draws("predicted(new)")[count:-1] - 1, *law)
    columns = predictions(fit)[0]
    np.testing.assert_allclose(columns["predicted_mean"][count:-1], 1 + law[0], atol=1e-6)
    np.testing.assert_allclose(columns["expected"][count:], 1)


@pytest.mark.parametrize("y", [[9, 9, 9], [9, None, 9]])
def test_a_row_with_its_outcome_is_predicted_without_any_of_the_tables(study, y):
    fit = series(study, {"t": [6, 7, 8], "g": [1] * 3, "x": [0] * 3, "y": y})
    wanted = below(1, *in_series(fitted_residuals(1), [6, 8]))
    np.testing.assert_allclose(fit.draws("cdf(new, 2)")[::2, 0], wanted, atol=1e-6)


def test_occasions_of_a_new_person_inform_each_other_on_the_modelled_scale(study):
    data = DATA | {"t": np.arange(ROWS) % 3, "g": np.arange(ROWS) // 3, "y": np.exp(DATA["y"])}
    fixed = SERIES | {"cortime(0,1)": 0.7, "cortime(0,2)": -0.4, "cortime(1,2)": 0.1}
    rows = {"t": [0, 1, 2], "g": [99] * 3, "y": [20, None, None]}
    fit = study("log(y) ~ unstr(t, g)", data=data, fixed=fixed, draws=3, newdata={"new": {"rows": rows}})
    centre, scale, _ = conditional(SIGMA**2 * MATRIX, np.log([20]) - 1, "gaussian")
    wanted = np.exp(1 + centre + np.diag(scale) / 2)
    np.testing.assert_allclose(predictions(fit)[0]["predicted_mean"][1:], wanted, rtol=1e-6)


def test_a_records_residual_is_that_of_the_row_as_it_was(study, tmp_path):
    (tmp_path / "new.csv").write_text("t,g,x,y\n0,9,2,4\n1,9,2,\n")
    newdata = {"new": {"file": "new.csv", "cross": {"x": [0, 6]}, "repeat": 2}}
    fit = study(FORMULA, data=DATA, fixed=SERIES, draws=3, newdata=newdata)
    means = predictions(fit)[0]["predicted_mean"].reshape(2, 2, 2)[:, 1]
    np.testing.assert_allclose(means, [[1 + 2 * AR, 4 + 2 * AR]] * 2, atol=1e-6)


@pytest.mark.parametrize(("labels", "shift"), [({"g": [9, 9]}, 3 * AR), ({}, 0)])
def test_under_average_only_rows_that_name_their_series_share_it(study, labels, shift):
    fit = series(study, {"t": [0, 1], "x": [0, 0], "y": [4, None], **labels}, groups="average")
    assert predictions(fit)[0]["predicted_mean"][1] == pytest.approx(1 + shift)


@pytest.mark.parametrize(
    ("formula", "family", "changes", "groups", "problem"),
    [
        ("y ~ (1 | g) + ar(t, gr = g)", "gaussian", {}, "new", "a group that the fit never saw"),
        ("y ~ (1 | g) + ar(t, gr = g)", "gaussian", {}, "average", "effects the fit never saw"),
        ("k ~ ar(t, gr = g)", "poisson", {"g": [1, 1]}, "new", "latent series"),
        (FORMULA, "gaussian", {"t": [7, 7]}, "new", "more than once"),
        ("log(y + 9) ~ ar(t, gr = g)", "gaussian", {"y": [-9, None]}, "new", "undefined or infinite"),
        (
            "mvbind(y, u) ~ (1 | g)",
            "gaussian",
            {"y": [None] * 2, "u": [1, 1]},
            "new",
            "effects the fit never",
        ),
    ],
)
def test_outcomes_that_cannot_be_used_are_refused(study, formula, family, changes, groups, problem):
    rows = {"t": [6, 7], "g": [9, 9], "x": [0, 0], "y": [4, None], "k": [4, None]} | changes
    with pytest.raises(UserError, match=problem):
        predictions(series(study, rows, family, formula, groups=groups))


def test_a_model_of_independent_rows_reads_no_outcome_of_a_table(study):
    def predicted(outcomes):
        rows = {"t": [6, 7], "g": [9, 9], "x": [0, 0], "y": outcomes}
        return series(study, rows, "gaussian", "y ~ (1 | g)", groups="new").draws("predicted(new)")

    np.testing.assert_array_equal(predicted([4, None]), predicted([None, None]))


def test_a_latent_series_takes_its_fitted_rows_beside_empty_ones(study):
    rows = {"t": [5, 6], "g": [3, 3], "k": [int(DATA["k"][-1]), None]}
    fit = series(study, rows, "poisson", "k ~ ar(t, gr = g)")
    last = fit["err[3,6]"]
    assert predictions(fit)[0]["predicted_mean"][0] == pytest.approx(np.exp(1 + last).mean())


@FAMILIES
def test_a_rows_empty_outcomes_follow_from_those_that_it_has(study, family):
    rows = {"x": [0, 2, 0, 0], "y": [None, None, None, 3], "u": [None, 3, None, 3], "v": [2.5, 1, None, 3]}
    fit = study(
        "mvbind(y, u, v) ~ x", family, data=DATA, fixed=RESCOR, draws=3000, newdata={"new": {"rows": rows}}
    )

    def law(order, known):
        return conditional(SIGMA**2 * MATRIX[np.ix_(order, order)], np.array(known), family)

    laws = [law([2, 0], [1.5]), law([1, 2, 0], [1, -1]), law([0], []), law([0], [])]
    means = 1 + np.array(rows["x"]) / 2
    wanted = [below(1.5 - mean, *own)[0] for mean, own in zip(means, laws, strict=True)]
    np.testing.assert_allclose(fit.draws('cdf(new, 1.5, outcome = "y")')[:, 0], wanted, atol=1e-6)
    y, u = (fit.draws(f'predicted(new, outcome = "{name}")') - means[:, None] for name in "yu")
    assert_drawn_from(np.array([y[0], u[0]]), *law([2, 0, 1], [1.5]))
    assert_drawn_from(y[1:2], *laws[1])
    assert_drawn_from(np.array([y[3], u[3]]), *law([0, 1], []))
    columns, found = predictions(fit)
    np.testing.assert_allclose(columns["y~predicted_mean"], means + [own[0][0] for own in laws], atol=1e-6)
    np.testing.assert_allclose(columns["y~expected"], means)
    assert found[0].given == ("u", "v")


def test_a_gap_in_the_data_is_predicted_from_its_rows_other_outcome(study):
    data = DATA | {"y": ["NA", *DATA["y"][1:]]}
    fit = study("mvbind(y, u) | mi() ~ x", data=data, fixed=RESCOR, draws=3)
    mean = 1 + DATA["x"][:2] / 2
    wanted = stats.norm(
        mean + 0.7 * (DATA["u"][0] - mean[0]) * np.array([1, 0]), SIGMA * np.sqrt([1 - 0.7**2, 1])
    ).cdf(1)
    np.testing.assert_allclose(fit.draws('cdf(data, 1, outcome = "y")')[:2, 0], wanted, atol=1e-6)


def test_the_forecasts_mean_comes_first_and_only_where_it_is_not_the_regressions(study):
    rows = {"t": [6], "g": [1], "x": [0]}
    columns, [found] = predictions(series(study, rows))
    assert list(columns)[:2] == ["predicted_mean", "expected"]
    assert columns["predicted_mean"] == pytest.approx(1 + AR * fitted_residuals(1)[5])
    assert "predicted_mean is the forecast" in found.notes[0]
    columns, [found] = predictions(series(study, rows, formula="y ~ x"))
    assert "predicted_mean" not in columns
    assert not found.notes
