"""Scores of held-out rows, under draws that are set by hand, so that each has a closed form."""

import numpy as np
import pytest
from scipy import stats

from bayescli.analysis.scoring.measures import measures_of
from bayescli.analysis.scoring.pointwise import follow_up_of, observing, score_rows
from bayescli.dataset.table import Cases, Table
from bayescli.language.values import numbers
from bayescli.model.fitted import Posterior
from bayescli.model.prediction.scenario import DrawSource
from components.examples import MODELS, build
from modelling import model_of, study

ROW = np.arange(200)
TIED = {"x": np.round(np.sin(ROW * 1.7) * 2, 1), "w": 1 + ROW % 3}
# From scikit-learn 1.9.1, with sample_weight. roc_auc_score, brier_score_loss, log_loss, RMSE and MAE:
BINARY = 0.8133809907370116, 0.18023829255140877, 217.24150929943605, 0.4245448062942341, 0.36819873563026767
# accuracy_score, brier_score_loss and log_loss:
CATEGORIES = 0.39598997493734334, 0.8091459259474141, 566.0929467724832


def source_of(model, draws=2, **values):
    blocks = {key: np.reshape(values.get(key, own.start), (-1, 1)) for key, own in model.layout.items()}
    blocks = {key: np.tile(1.0 * own, draws) for key, own in blocks.items()}
    return DrawSource(model, Posterior(model.layout, blocks, {}, {"lp__": np.zeros((1, draws))}), seed=1)


def scored(*sources, columns=None, groups="new", interval=0.9):
    model = sources[0].model
    table = model.table
    if columns:
        values = {name: numbers(np.array(own, dtype=float)) for name, own in columns.items()}
        table = Table("new rows", values, np.arange(len(columns["y"])) + 1)
    held = observing(model, table, follow_up_of([model]))
    scores = score_rows(sources, Cases(table, groups=groups), held, interval, with_ends=True)
    return scores, measures_of(model.outcomes, scores)[0]


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_is_scored_by_its_own_likelihood(name):
    source = source_of(model := build(name))
    scores, _ = scored(source)
    assert np.isfinite(scores.elpd[scores.weights > 0]).all()
    for outcome, covered, y in zip(model.outcomes, scores.covered, scores.y, strict=True):
        if not (outcome.categories or outcome.family.period):
            assert (np.abs(covered[~np.isnan(y)] - 0.5) <= 0.5 + 1e-9).all()
    if model.independent and not any(term.latent_values() for term in model.terms):
        expected = model.log_likelihood(model.rows, source.posterior.blocks)[0]
        assert scores.weights * scores.elpd == pytest.approx(expected)


def test_a_binary_outcome_has_the_measures_of_scikit_learn():
    y = 1 * (1 / (1 + np.exp(-TIED["x"])) > ROW * 37 % 100 / 100)
    scores, found = scored(
        source_of(model_of(TIED | {"y": y}, "y | weights(w) ~ x", "bernoulli"), b=[0.3, 0.8])
    )
    figures = found.auc, found.brier, -scores.weights @ scores.elpd, found.rmse, found.mae
    assert figures == pytest.approx(BINARY, rel=1e-9)
    assert sum(each.cases * each.observed for each in found.calibration) == pytest.approx(TIED["w"] @ y)


def test_categories_have_the_measures_of_scikit_learn():
    model = model_of(TIED | {"y": np.array(list("abc"))[ROW * 7 % 3]}, "y | weights(w) ~ x", "categorical")
    scores, found = scored(source_of(model, b=[0.3, 0.8, -0.2, -0.5]))
    assert (found.accuracy, found.brier, -scores.weights @ scores.elpd) == pytest.approx(CATEGORIES, rel=1e-9)
    assert found.rmse is found.coverage is found.auc is None


def test_trials_count_as_their_rows_written_out():
    x, n, y = [-1, 0, 1, 2], [5, 3, 8, 4], [1, 2, 5, 4]
    grouped = model_of({"x": x, "n": n, "y": y}, "y | trials(n) ~ x", "binomial")
    single = np.concatenate([np.arange(size) < events for size, events in zip(n, y, strict=True)])
    written = model_of({"x": np.repeat(x, n), "y": 1 * single}, "y ~ x", "bernoulli")
    one, other = (scored(source_of(model, b=[0.1, 0.7]))[1] for model in (grouped, written))
    assert (one.auc, one.brier) == pytest.approx((other.auc, other.brier))


def test_a_right_model_of_counts_has_the_stated_coverage():
    y = np.arange(30)
    model = model_of({"y": y, "w": stats.poisson(1.5).pmf(y)}, "y | weights(w) ~ 1", "poisson")
    assert scored(source_of(model, b=np.log(1.5)))[1].coverage == pytest.approx(0.9)


def test_so_has_one_of_censored_rows_though_it_has_no_rmse():
    y = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    model = model_of({"y": np.minimum(y, 0), "c": 1 * (y > 0)}, "y | cens(c) ~ 1")
    found = scored(source_of(model, b=0, sigma=1))[1]
    assert (found.coverage, found.rmse) == (pytest.approx(0.9), None)


def test_a_transformed_outcome_is_scored_on_its_own_scale():
    model, y = model_of({"y": [1, 2, 5]}, "log(y) ~ 1"), np.array([0.5, 3, 40])
    scores, _ = scored(source_of(model, b=1, sigma=0.7), columns={"y": y})
    truth = stats.lognorm(0.7, scale=np.e)
    assert scores.elpd == pytest.approx(truth.logpdf(y))
    assert scores.error[0] == pytest.approx(y - truth.mean())


@pytest.mark.parametrize(("groups", "sd"), [("new", 26**0.5), ("average", 26**0.5), ("typical", 1)])
def test_a_new_group_is_scored_by_its_policy(groups, sd):
    source = source_of(model_of(study(), "y ~ (1 | school)"), 2000, b=0, sigma=1, sd_1=5)
    scores, _ = scored(source, columns={"y": [0, 4, -9], "school": [7, 7, 8]}, groups=groups)
    assert scores.elpd == pytest.approx(stats.norm(0, sd).logpdf([0, 4, -9]), abs=0.15)


def test_later_rows_of_a_series_are_forecasts_from_its_end():
    source = source_of(model_of({"t": [1, 2, 3], "y": [0, 1, 3]}, "y ~ ar(t)"), 4000, b=0, sigma=1, ar=0.8)
    ahead, y = np.array([5, 1, 2]), np.array([-2, 2, 9])
    scores, _ = scored(source, columns={"t": 3 + ahead, "y": y})
    truth = stats.norm(3 * 0.8**ahead, np.sqrt((1 - 0.64**ahead) / 0.36))
    assert scores.elpd == pytest.approx(truth.logpdf(y))
    assert scores.mean[0] == pytest.approx(truth.mean())
    assert scores.upper[0] == pytest.approx(truth.ppf(0.95), abs=0.2)


def test_a_latent_series_is_carried_on():
    model = model_of({"t": [1, 2, 3], "y": [0, 1, 3]}, "y ~ ar(t)", "poisson")
    source = source_of(model, 4000, b=0, sd_1=0.5, ar_of_1=0.8, r_1=[0, 1, 2])
    scores, _ = scored(source, columns={"t": [4, 6], "y": [6, 1]})
    z = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    for found, ahead, y in zip(scores.elpd, (1, 3), (6, 1), strict=True):
        rates = np.exp(2 * 0.8**ahead + 0.5 * np.sqrt((1 - 0.64**ahead) / 0.36) * z)
        assert found == pytest.approx(np.log(stats.poisson(rates).pmf(y).mean()), abs=0.06)


def test_a_measured_predictor_is_averaged_over():
    model = model_of(study(), "y ~ me(x, 1)")
    source = source_of(model, 4000, b=[0, 2], sigma=1, mean_me_1=0, sd_me_1=1)
    scores, _ = scored(source, columns={"x": [2, -1], "y": [3, 0]})
    assert scores.elpd == pytest.approx(stats.norm([2, -1], 3**0.5).logpdf([3, 0]), abs=0.06)


def test_imputations_are_pooled_as_draws():
    model = model_of({"y": [0, 1, 3]}, "y ~ 1")
    scores, _ = scored(*(source_of(model, b=mean, sigma=1) for mean in (0, 4)), columns={"y": [1]})
    assert scores.elpd == pytest.approx(np.log(stats.norm([0, 4]).pdf(1).mean()))
    assert scores.mean[0] == pytest.approx(2)


def test_a_time_past_the_last_follow_up_is_censored_there():
    source = source_of(model_of({"y": np.arange(1, 21), "x": ROW[:20] % 3}, "y ~ x", "cox"))
    scores, _ = scored(source, columns={"y": [25, 300], "x": [1, 1]})
    values = source.model.values_on(rows := source.model.rows.take([1]), source.posterior.blocks)
    assert scores.elpd == pytest.approx(
        [np.log1p(-source.model.outcome.cdf(rows.observed, values, 20)[0, 0])] * 2
    )
