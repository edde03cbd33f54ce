"""Correlated residuals and the parts of a whole, against SciPy and closed forms. The draws are made up."""

import numpy as np
import pytest
from scipy import special, stats

from bayescli.errors import UserError

RNG = np.random.default_rng(5)
ROWS = 30
SHARES, COUNTS = RNG.dirichlet([4, 3, 5], ROWS), RNG.multinomial(12, [0.2, 0.3, 0.5], ROWS)
DATA = {
    "x": RNG.normal(size=ROWS),
    "z": RNG.normal(size=ROWS),
    "u": RNG.normal(size=ROWS),
    "v": RNG.lognormal(size=ROWS),
    "t": RNG.normal(size=ROWS),
    "w": RNG.uniform(0.5, 2, ROWS),
    "n": np.full(ROWS, 12),
    "day": np.arange(ROWS),
    "g": np.arange(ROWS) % 5,
    **dict(zip("abc", COUNTS.T, strict=True)),
    **dict(zip("pqr", SHARES.T, strict=True)),
}
RESCOR = {"rescor(u,v)": 0.7, "rescor(u,t)": -0.4, "rescor(v,t)": 0.1}
MATRIX = np.array([[1, 0.7, -0.4], [0.7, 1, 0.1], [-0.4, 0.1, 1]])
CASE = {"case": {"x": 1, "n": 12}}


def listed(*formulas, **keys):
    outcomes = [{"formula": each} if isinstance(each, str | list) else each for each in formulas]
    return {"formula": None, "family": None, "outcomes": outcomes, **keys}


def log_likelihood(fit):
    model = fit.prepared.model
    return model.log_likelihood(model.rows, fit.fits[0].posterior.blocks)[0]


def line(fit, name):
    return fit[f"{name}~Intercept"][0] + fit[f"{name}~x"][0] * DATA["x"]


def shares(fit, names):
    return special.softmax([np.zeros(ROWS), *(line(fit, name) for name in names)], axis=0).T


@pytest.mark.parametrize("family", ["gaussian", "student"])
def test_the_density_of_correlated_residuals_is_scipys(study, family):
    formulas = ["u | weights(w) ~ x", "log(v) | se(w, sigma = TRUE) + weights(w) ~ x"]
    formulas += [["t | weights(w) ~ x", "sigma ~ 0 + z"]]
    outcomes = ({"formula": each, "family": family} for each in formulas)
    fit = study(**listed(*outcomes, rescor=True), data=DATA, fixed=RESCOR, draws=2)
    y = np.array([DATA["u"], np.log(DATA["v"]), DATA["t"]]).T - np.array([line(fit, n) for n in "uvt"]).T
    scales = np.full(ROWS, fit["u~sigma"][0]), np.hypot(DATA["w"], fit["v~sigma"][0])
    scales = np.array([*scales, np.exp(fit["t~sigma~z"][0] * DATA["z"])]).T
    nu = fit["nu"][0] if family == "student" else np.inf
    wanted = [
        stats.multivariate_t(shape=MATRIX * np.outer(own, own), df=nu).logpdf(row)
        for row, own in zip(y, scales, strict=True)
    ]
    np.testing.assert_allclose(log_likelihood(fit), DATA["w"] * (wanted - np.log(DATA["v"])), rtol=1e-9)


@pytest.mark.parametrize("family", ["gaussian", "student"])
def test_outcomes_are_predicted_as_one_draw_whatever_columns_the_table_lacks(study, family):
    formulas = ["u ~ 1", "log(v) ~ z + (1 | g)", "t ~ 0 + x"]
    fixed = RESCOR | {"u~Intercept": 0, "t~x": 0, "u~sigma": 2, "t~sigma": 3, "nu": 5}
    outcomes = ({"formula": each, "family": family} for each in formulas)
    fit = study(**listed(*outcomes, rescor=True), data=DATA, fixed=fixed, newdata=CASE, draws=4000)
    u, t = (fit.draws(f'predicted(case, outcome = "{name}")')[0] for name in "ut")
    z = np.array([u / 2, t / 3])
    distances = (z * np.linalg.solve(MATRIX[::2, ::2], z)).sum(axis=0)
    assert stats.kstest(distances / 2, stats.f(2, 5 if family == "student" else 1e7).cdf).pvalue > 0.001
    assert np.sin(np.pi / 2 * stats.kendalltau(u, t).statistic) == pytest.approx(-0.4, abs=0.05)


def test_a_row_with_gaps_has_the_density_of_the_outcomes_that_it_has(study):
    gaps = np.arange(ROWS)[:, None] % [2, 3, 5] == 0
    y = np.array([DATA[name] for name in "uvt"]).T
    data = DATA | dict(zip("uvt", np.where(gaps, "NA", y.astype(str)).T, strict=True))
    fit = study("mvbind(u, v, t) | mi() ~ x", "student", data=data, fixed=RESCOR, draws=2)
    scales = [fit[f"{name}~sigma"][0] for name in "uvt"]
    shape, residuals = MATRIX * np.outer(scales, scales), y - np.array([line(fit, n) for n in "uvt"]).T
    wanted = [
        stats.multivariate_t(shape=shape[has][:, has], df=fit["nu"][0]).logpdf(row[has]) if has.any() else 0
        for row, has in zip(residuals, ~gaps, strict=True)
    ]
    np.testing.assert_allclose(log_likelihood(fit), wanted, rtol=1e-9)


def test_only_mvbind_of_gaussian_or_student_outcomes_is_correlated_by_default(study):
    def is_correlated(*arguments, **keys):
        return "rescor" in study(*arguments, data=DATA, draws=1, **keys).prepared.model.layout

    assert is_correlated("mvbind(u, t) ~ x")
    assert not is_correlated("mvbind(u, t) ~ x", rescor=False)
    assert not is_correlated("mvbind(a, b) ~ x", "poisson")
    assert not is_correlated(**listed("u ~ x", "t ~ x"))


def test_the_multinomial_density_is_scipys(study):
    fit = study("cbind(a, b, c) | weights(w) ~ x", "multinomial", data=DATA, draws=2)
    wanted = stats.multinomial.logpmf(COUNTS, 12, shares(fit, "bc"))
    np.testing.assert_allclose(log_likelihood(fit), DATA["w"] * wanted, rtol=1e-9)


@pytest.mark.parametrize("whole", [1, 100])
def test_the_dirichlet_density_is_scipys_for_rounded_shares_and_percentages(study, whole):
    rounded = SHARES.round(2)
    data = DATA | dict(zip("pqr", whole * rounded.T, strict=True))
    fit = study("cbind(p, q, r) ~ x", "dirichlet", data=data, draws=2, fixed={"phi": 7}, newdata=CASE)
    pairs = zip(rounded / rounded.sum(axis=1, keepdims=True), shares(fit, "qr"), strict=True)
    wanted = [stats.dirichlet.logpdf(row, 7 * mean) - 2 * np.log(whole) for row, mean in pairs]
    np.testing.assert_allclose(log_likelihood(fit), wanted, rtol=1e-9)
    np.testing.assert_allclose(fit.draws("expected(case)").sum(axis=0), whole)


@pytest.mark.parametrize(
    ("left", "family", "total"),
    [("cbind(a, b, c) | trials(n)", "multinomial", 12), ("cbind(p, q, r)", "dirichlet", 1)],
)
def test_a_whole_is_asked_about_by_column_or_all_at_once(study, left, family, total):
    first, second, third = names = tuple(left[6:13:3])
    fixed = {
        f"{second}~Intercept": 1,
        f"{third}~Intercept": -1,
        f"{second}~x": 0.5,
        f"{third}~x": 0,
        "phi": 4,
    }
    fit = study(f"{left} ~ x", family, data=DATA, fixed=fixed, newdata=CASE, draws=4000)
    means, whole = special.softmax([0, 1.5, -1]), fit.ask("expected(case)")
    assert whole.categories == names
    np.testing.assert_allclose(whole.summary.mean, total * means)
    for text, wanted in {
        f'expected(case, "{second}")': total * means[1],
        f'expected(case, outcome = "{third}")': total * means[2],
        f'expected(case, c("{first}", "{third}"))': total * (1 - means[1]),
        "expected(case, scores = c(1, 2, 5))": total * means @ [1, 2, 5],
        f'slope(case, x, "{second}")': total * 0.5 * means[1] * (1 - means[1]),
    }.items():
        np.testing.assert_allclose(fit.draws(text), wanted, rtol=1e-6)
    truth = stats.multinomial(12, means) if total > 1 else stats.dirichlet(4 * means)
    margin = (
        stats.binom(12, means[0]).cdf(2) if total > 1 else stats.beta(4 * means[0], 4 - 4 * means[0]).cdf(0.2)
    )
    np.testing.assert_allclose(fit.draws(f"cdf(case, {2 if total > 1 else 0.2})")[0], margin)
    drawn = fit.draws("predicted(case)")
    np.testing.assert_allclose(drawn.sum(axis=0), total)
    np.testing.assert_array_equal(drawn[2], fit.draws(f'predicted(case, outcome = "{third}")')[0])
    assert (np.abs(drawn.mean(axis=1) - truth.mean()) < 4 * np.sqrt(np.diag(truth.cov()) / 4000)).all()
    np.testing.assert_allclose(np.cov(drawn), truth.cov(), rtol=0.15, atol=0.02 * truth.cov().max())


def test_without_trials_a_case_has_its_own_total_or_is_one_trial(study):
    fit = study("cbind(a, b, c) ~ x + (1 | g)", "multinomial", data=DATA, newdata={"t": {"x": 1, "g": 0}})
    np.testing.assert_allclose(fit.draws("expected(t)").sum(axis=0), 1)
    np.testing.assert_allclose(fit.draws("mean(predicted(data))").sum(axis=0), 12)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"formula": "u ~ x", "rescor": True}, "u is the only one"),
        ({"formula": "mvbind(a, b) ~ x", "family": "poisson", "rescor": True}, "a has the poisson family"),
        (listed("u ~ x", {"formula": "t ~ x", "family": "student"}, rescor=True), "needs one family"),
        ({"formula": "mvbind(u, t) | trunc(lb = -9) ~ x"}, r"trunc\(lb=-9\) does not go with correlated"),
        ({"formula": "mvbind(u, t) | cens(g == 1) ~ x"}, r"cens\(g==1\) does not go with correlated"),
        ({"formula": ["mvbind(u, t) ~ x", "nu ~ x"], "family": "student"}, "share one nu"),
        ({"formula": "cbind(a, b, c) ~ x", "family": "multinomial", "rescor": True}, "multinomial family"),
        ({"formula": "cbind(a, b, c) ~ x", "family": "binomial"}, "3 columns does not go with"),
        ({"formula": "mvbind(u, t) ~ x + ar(day)"}, "correlated between rows"),
        (listed("u | mi() ~ x", "t ~ mi(u)", rescor=True), r"mi\(u\) (needs outcomes|does not go)"),
        ({"formula": "mvbind(u, t) ~ me(x, w)"}, r"me\(x,w\) does not go with correlated"),
        ({"formula": "a ~ x", "family": "multinomial"}, "needs 2 to 20 columns"),
        ({"formula": "cbind(a, b, a) ~ x", "family": "multinomial"}, "a is listed twice"),
        ({"formula": "cbind(a, n - a) ~ x", "family": "multinomial"}, "must be a column"),
        ({"formula": "cbind(a, b, p) ~ x", "family": "multinomial"}, "is not a count"),
        ({"formula": "cbind(a, b) | trials(n) ~ x", "family": "multinomial"}, "not add up to the trials"),
        ({"formula": "cbind(a, b, c) ~ c", "family": "multinomial"}, "c is also part of the outcome"),
        (
            listed({"formula": "cbind(a, b, c) ~ x", "family": "multinomial"}, "c ~ x"),
            "c is an outcome twice",
        ),
        ({"formula": "cbind(p, q) ~ x", "family": "dirichlet"}, "does not add up to 1 "),
        ({"formula": "cbind(p, q, g) ~ x", "family": "dirichlet"}, "g is not above 0 in rows 1, 6"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(study, keys, problem):
    with pytest.raises(UserError, match=problem):
        study(**keys, data=DATA, draws=1)
