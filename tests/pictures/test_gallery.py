"""What every fit draws unasked."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from bayescli.errors import UserError
from bayescli.outputs.plots.gallery import fit_pictures
from bayescli.outputs.plots.picture import Picture
from pictures.made import ROWS
from pictures.reading import faults_of, words_of

# Each model, and words that only the right predictive check has.
MODELS = {
    "gaussian": ({"formula": "y ~ x + long + awkward"}, "Density"),
    "multilevel": ({"formula": "y ~ x + (1 | site) + (x | region)"}, "Density"),
    "binary": ({"formula": "won ~ x + arm", "family": "bernoulli"}, "Share of rows with won"),
    "count": ({"formula": "visits ~ x + arm", "family": "poisson"}, "Share of rows"),
    "binomial": ({"formula": "visits | trials(tries) ~ x", "family": "binomial"}, "Share of rows"),
    "ordinal": ({"formula": "rating ~ x", "family": "cumulative"}, "Share of rows"),
    "categorical": ({"formula": "choice ~ x + arm", "family": "categorical"}, "train"),
    "censored": ({"formula": "time | cens(censored) ~ x", "family": "weibull"}, "allows for censoring"),
    "interval": (
        {
            "dataset": {"path": "rows.csv", "derive": {"code": "2 * censored", "end": "time + 3"}},
            "formula": "time | cens(code, end) ~ x",
            "family": "lognormal",
        },
        "allows for censoring",
    ),
    "zeros": (
        {
            "dataset": {"path": "rows.csv", "derive": {"none": "0 * x"}},
            "formula": "none ~ x",
            "family": "poisson",
        },
        "1+",
    ),
    "hurdle": ({"formula": "spent ~ arm", "family": "hurdle_lognormal"}, "at exactly 0"),
}


def by_name(results):
    pictures = fit_pictures(results)
    assert len({picture.file_name("png") for picture in pictures}) == len(pictures)
    return {picture.name: picture for picture in pictures}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_each_family_gets_legible_checks(fits, model):
    keys, says = MODELS[model]
    pictures = by_name(fits.results(**keys))
    assert says in words_of(pictures["check-predictive"])
    assert {"check-fitted", "check-pareto-k"} <= set(pictures)
    assert {"effect-x", "effect-arm"} & set(pictures)
    assert not [fault for picture in pictures.values() for fault in faults_of(picture)]


@pytest.mark.parametrize("model", ["binary", "zeros", "hurdle"])
def test_the_priors_get_a_predictive_check_and_no_fit_checks(fits, model):
    pictures = by_name(fits.results(prior_only=True, **MODELS[model][0]))
    assert [p.title for p in pictures.values() if p.section == "checks"] == ["Prior predictive check"]
    assert not [fault for picture in pictures.values() for fault in faults_of(picture)]


def test_many_groups_become_one_ranked_plot(fits):
    results = fits.results(**MODELS["multilevel"][0])
    pictures = by_name(results)
    medians = [m for n, m in zip(results.names, results.parameters.median, strict=True) if "|site[" in n]
    assert list(pictures["groups-1-site"].figure.axes[0].lines[0].get_xdata()) == sorted(
        medians, reverse=True
    )
    assert "region 11" in words_of(pictures["groups-2-region"])
    assert "site[" not in words_of(pictures["parameters"])


def test_named_groups_stand_beside_their_own_effects(fits):
    results = fits.results(**MODELS["multilevel"][0])
    intercepts, slopes = by_name(results)["groups-2-region"].figure.axes
    names = [tick.get_text() for tick in intercepts.get_yticklabels()]
    for value, place in slopes.collections[-1].get_offsets():
        assert value == results.parameters.median[results.names.index(f"x|region[{names[int(place)]}]")]


@pytest.mark.slow
def test_of_many_parameters_all_get_an_interval(fits):
    pictures = by_name(fits.results(formula="y ~ 0 + site"))
    assert {"parameters-all", "parameters-4"} <= set(pictures)
    assert not faults_of(pictures["parameters-all"])


def test_imputed_values_are_not_drawn_as_data(fits):
    results = fits.results(dataset={"path": "rows.csv", "missing": {"impute": 2}}, formula="y ~ gappy")
    x = by_name(results)["effect-gappy"].figure.axes[0].lines[-1].get_xdata()
    assert len(x) == ROWS - ROWS // 10


def test_successes_are_drawn_as_shares_under_a_curve_for_one_trial(fits):
    results = fits.results(**MODELS["binomial"][0])
    y = by_name(results)["effect-x"].figure.axes[0].lines[-1].get_ydata()
    columns = results.dataset.table.columns
    assert np.allclose(y, columns["visits"].numbers / columns["tries"].numbers)


def test_a_question_and_a_plot_may_share_a_name(fits):
    questions = {"parameters": "sigma", "hidden": {"ask": "sigma", "plot": "none"}}
    names = set(by_name(fits.results(questions=questions, plots={"parameters": {"x": "y"}})))
    assert {"parameters", "question-parameters", "data-parameters"} <= names
    assert "question-hidden" not in names


def test_file_names_are_safe_and_distinct():
    names = ["../x", ".._x", "a/b", "a\\b", "x" * 300, "x" * 301]
    files = {Picture(name, "", "", "", Figure()).file_name("png") for name in names}
    assert len(files) == len(names)
    assert all(len(file) < 100 and not {"/", "\\"} & set(file) and ".." not in file for file in files)


def test_of_very_many_questions_only_some_get_a_picture_unasked(fits, monkeypatch):
    monkeypatch.setattr("bayescli.limits.PICTURES", 2)
    questions = {
        "a": "x",
        "b": "2 * x",
        "c": {"ask": "x", "lead": True},
        "d": {"ask": "x", "plot": "density"},
    }
    names = by_name(fits.results(questions=questions))
    assert [name for name in names if "question" in name] == ["question-a", "question-c", "question-d"]


def test_too_many_stated_pictures_are_refused_before_sampling(fits):
    plots = {f"p{number}": {"x": "x"} for number in range(100)}
    fits.prepared(plots=plots, questions={"a": "x", "b": {"ask": "x", "plot": "none"}})
    with pytest.raises(UserError, match="101 pictures; the limit is 100"):
        fits.prepared(plots=plots, questions={"a": {"ask": "x", "plot": {"split": 0}}})
