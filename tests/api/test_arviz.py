"""These pass under ArviZ before and after version 1."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescli as api
from bayescli import limits
from components.examples import MODELS, columns_for

IS_OLD = az.__version__.startswith("0.")
GROUPS = ["posterior", "sample_stats", "log_likelihood", "posterior_predictive", "observed_data"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def elpd_of(data):
    return az.loo(data).elpd_loo if IS_OLD else az.loo(data).elpd


def plot_check(data, **options):
    plt.switch_backend("agg")
    az.plot_ppc(data, num_pp_samples=5, **options) if IS_OLD else az.plot_ppc_dist(
        data, num_samples=5, **options
    )
    axes = plt.gcf().axes
    plt.close("all")
    return axes


def test_the_groups_hold_what_their_names_say(line, frame):
    data, draws = line.to_arviz(), line.draws()
    assert all(data[name].data_vars for name in GROUPS)
    assert list(data["observed_data"]["row"].values) == list(frame.index)
    np.testing.assert_array_equal(data["observed_data"]["y"], frame.y)
    np.testing.assert_array_equal(data["posterior"]["sigma"].values.ravel(), draws["sigma"])
    mu = draws[["Intercept", "x", "arm[b]"]].to_numpy() @ [np.ones(60), frame.x, frame.arm == "b"]
    normal = stats.norm(mu, draws[["sigma"]].to_numpy())
    np.testing.assert_allclose(data["log_likelihood"]["y"].values.reshape(4000, 60), normal.logpdf(frame.y))
    ranks = normal.cdf(data["posterior_predictive"]["y"].values.reshape(4000, 60))
    assert stats.kstest(ranks.ravel(), "uniform").pvalue > 0.001
    np.testing.assert_allclose(az.summary(data, round_to="none")["mean"], line.summary()["mean"])
    assert plot_check(data)


def test_arviz_ranks_models_as_compare_does(line, frame):
    fits = {"logged": api.fit({"formula": "log(y) ~ x"}, frame), "line": line}
    ours = api.compare(fits)
    theirs = az.compare(
        {name: fit.to_arviz() for name, fit in fits.items()}, **({} if IS_OLD else {"round_to": "none"})
    )
    assert list(theirs.index) == list(ours.index)
    # compare refits the rows whose Pareto k is high, which ArviZ cannot do.
    assert ours["refitted_rows"].tolist() == [0, 1]
    elpds = [fits[name].loo()["elpd"] for name in ours.index]
    np.testing.assert_allclose(theirs["elpd_loo" if IS_OLD else "elpd"], elpds, atol=0.05)


def test_whole_weights_repeat_their_rows(frame):
    frame["w"] = np.arange(60) % 4
    fit = api.fit({"formula": "y | weights(w) ~ x"}, frame)
    data = fit.to_arviz()
    np.testing.assert_array_equal(data["observed_data"]["y"], np.repeat(frame.y, frame.w))
    assert elpd_of(data) == pytest.approx(fit.loo()["elpd"], abs=0.05)


def test_rows_with_imputed_values_are_not_scored(frame):
    frame.iloc[:4, 0] = np.nan
    fit = api.fit({"formula": "y ~ x + arm", "dataset": {"missing": {"impute": 3}}}, frame)
    data = fit.to_arviz(draws=500)
    assert dict(data["log_likelihood"].sizes) == {"chain": 12, "draw": 500, "row": 56}
    assert list(data["log_likelihood"]["row"].values) == list(frame.index[4:])
    assert elpd_of(data) == pytest.approx(fit.loo()["elpd"], abs=0.5)


def test_a_fit_to_the_priors_has_no_posterior(frame):
    data = api.fit({"formula": "y ~ x"}, frame, prior_only=True).to_arviz()
    assert not hasattr(data, "posterior") and not hasattr(data, "log_likelihood")
    assert data["prior_predictive"]["y"].shape == (4, 1000, 60)


def test_too_many_values_are_refused_with_a_way_out(line, monkeypatch):
    monkeypatch.setattr(limits, "ARVIZ_VALUES", 60 * 4 * 250)
    with pytest.raises(api.UserError, match=r"draws=250.*rows=False"):
        line.to_arviz()
    every, some = line.to_arviz(rows=False), line.to_arviz(draws=250)
    assert not hasattr(every, "log_likelihood") and some["log_likelihood"]["y"].shape == (4, 250, 60)
    np.testing.assert_array_equal(some["posterior"]["x"], every["posterior"]["x"][:, ::4])


KINDS = [
    "transformed",
    "categorical",
    "autoregression with gaps",
    "measurement error",
    "rescor with gaps",
    "multinomial",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_other_kinds_of_model(name):
    formula, family, priors, keys = (*MODELS[name], None, None, None)[:4]
    spec = {"formula": formula, "family": family, "priors": priors, **(keys or {})}
    fit = api.fit(spec, pd.DataFrame(columns_for(name)), chains=2, draws=400)
    data = fit.to_arviz()
    assert elpd_of(data) == pytest.approx(fit.loo()["elpd"], abs=0.1)
    assert len(az.summary(data)) >= len(fit.summary())
    assert plot_check(data)


def test_censored_rows_are_marked_and_scored_by_their_tails(frame):
    frame = frame.assign(late=frame.y > 16, y=frame.y.clip(upper=16))
    fit = api.fit({"formula": "y | cens(late) ~ x"}, frame)
    data = fit.to_arviz()
    np.testing.assert_array_equal(data["constant_data"]["y censored"], frame.late)
    assert elpd_of(data) == pytest.approx(fit.loo()["elpd"], abs=0.05)


def test_outcomes_are_simulated_together(frame):
    frame["twin"] = frame.y + np.sin(np.arange(60)) / 4
    data = api.fit({"formula": "mvbind(y, twin) ~ x"}, frame).to_arviz()
    first, second = (data["posterior_predictive"][name].values[..., 0].ravel() for name in ("y", "twin"))
    assert np.corrcoef(first, second)[0, 1] > 0.95
    assert list(data["log_likelihood"].data_vars) == ["y, twin"]
