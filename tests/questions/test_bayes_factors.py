"""Savage and Dickey's ratio, against closed forms. The posteriors are made up, so they are known exactly."""

import csv
import io

import numpy as np
import pytest
from scipy import integrate, stats

from bayescli.analysis.densities import density_at
from bayescli.analysis.monte_carlo import Batching
from bayescli.analysis.questions.prior_draws import Marginal, _lkj
from bayescli.analysis.verification.figures import bayes_factor_gap
from bayescli.errors import UserError
from bayescli.outputs.document import answers_part
from bayescli.outputs.tables import questions_csv
from bayescli.parameters.distributions import DISTRIBUTIONS
from bayescli.parameters.prior import Prior

POSTERIOR = stats.norm(0.2, 0.2)  # of every coefficient, independently
EVERYWHERE = -np.inf, np.inf


def agrees(found, wanted):
    assert found.bound is None
    assert found.mcse < 0.12 * wanted
    assert found.value == pytest.approx(wanted, abs=3 * found.mcse)


@pytest.mark.parametrize(
    ("prior", "question", "wanted"),
    [
        ("normal(0, 2)", "x", stats.norm.pdf(0, 0, 2) / POSTERIOR.pdf(0)),
        ("cauchy(0, 0.7)", "1 - 2 * x, at = 0", stats.cauchy.pdf(0.5, 0, 0.7) / POSTERIOR.pdf(0.5)),
        ("normal(0, 1)", "exp(x), at = 1", stats.norm.pdf(0) / POSTERIOR.pdf(0)),
        ("normal(1, 2)", "x - z", stats.norm.pdf(0, 0, 8**0.5) / stats.norm.pdf(0, 0, 0.08**0.5)),
        ("cauchy(0, 1)", "x - z", stats.cauchy.pdf(0, 0, 2) / stats.norm.pdf(0, 0, 0.08**0.5)),
        ("normal(0, 2)", "contrast(means(arm))", stats.norm.pdf(0, 0, 2) / POSTERIOR.pdf(0)),
    ],
)
def test_closed_forms(study, prior, question, wanted):
    fit = study("y ~ x + z + arm + (1 | g)", priors={"slopes": prior}, draws=4000)
    agrees(*fit.ask(f"bayes_factor({question})").bayes_factors, wanted)


def test_a_difference_of_probabilities(study):
    """At no effect, its density is that of the slope over the logistic curve's steepness."""
    priors = {"Intercept": "normal(0, 1)", "slopes": "normal(0, 1)"}
    fit = study("won ~ 0 + Intercept + arm", "bernoulli", priors=priors, draws=4000)
    prior, posterior = (
        own.pdf(0) * integrate.quad(lambda a, own=own: own.pdf(a) / stats.logistic.pdf(a), -9, 9)[0]
        for own in (stats.norm(), POSTERIOR)
    )
    agrees(*fit.ask("bayes_factor(contrast(means(arm)))").bayes_factors, prior / posterior)


def test_at_the_end_of_a_one_sided_prior(study):
    draws = {"x": stats.truncnorm(-1, np.inf, 0.3, 0.3).rvs(4000, random_state=1)}
    fit = study("y ~ x", priors={"x": {"prior": "normal(0, 1)", "lower": 0}}, draws=4000, fixed=draws)
    wanted = 2 * stats.norm.pdf(0) / stats.truncnorm(-1, np.inf, 0.3, 0.3).pdf(0)
    agrees(*fit.ask("bayes_factor(x)").bayes_factors, wanted)


def test_far_in_the_tail_there_is_only_a_bound_and_it_is_one_number_in_every_output(study):
    questions = {"far": "bayes_factor(x, at = -1)", "slope": "x", "near": "bayes_factor(x)"}
    fit = study("y ~ x", priors={"x": "normal(0, 2)"}, draws=4000, questions=questions)
    answers = list(fit.answers().values())
    [cell] = answers_part(answers, fit.prepared.spec.report)["questions"]["far"]
    assert set(cell) == {"row", "labels", "category", "value", "mcse", "bound"}
    assert cell["bound"] == "at least"
    assert 30 < cell["value"] < stats.norm.pdf(-1, 0, 2) / POSTERIOR.pdf(-1)
    far, slope, near = csv.DictReader(io.StringIO(questions_csv(answers).decode()))
    assert (far["median"], far["bound"], slope["bayes_factor"], near["bound"]) == ("", "at least", "", "")
    assert float(near["bayes_factor"]) == answers[2].bayes_factors[0].value


@pytest.mark.parametrize(
    ("truth", "at"), [(stats.norm(), 2.0), (stats.gamma(3), 1.0), (stats.expon(), 0.0), (stats.t(4), 0.0)]
)
def test_the_error_of_a_density_is_its_spread_from_run_to_run(truth, at):
    runs = truth.rvs((60, 4000), random_state=2)
    found = [density_at(draws, at, truth.support(), Batching()) for draws in runs]
    errors = np.array([np.log(each.value / truth.pdf(at)) / each.error for each in found])
    assert 0.7 < np.sqrt(np.mean(errors**2)) < 1.5


@pytest.mark.parametrize("at", [3.0, 3.5, 4.0, 8.0])
def test_a_bound_holds(at):
    runs = np.random.default_rng(3).normal(size=(40, 4000))
    bounds = [
        x.value for x in (density_at(draws, at, EVERYWHERE, Batching()) for draws in runs) if x.is_bound
    ]
    assert len(bounds) > 20
    assert min(bounds) > stats.norm.pdf(at)


def test_every_prior_has_its_density_where_its_bulk_is():
    for name, distribution in DISTRIBUTIONS.items():
        arguments = (3.0, 5.0, 2.0)[: len(distribution.parameters.split())]
        centre, spread = distribution.bulk(*arguments)
        marginal = Marginal(Prior(name, arguments, *distribution.support(*arguments)))
        assert abs(np.median(marginal.draws(np.random.default_rng(1), 2000)) - centre) < spread, name


def test_each_correlation_of_an_lkj_matrix_has_its_known_variance():
    draws = _lkj(4, 2.0, np.random.default_rng(1), 20_000)
    np.testing.assert_allclose(draws.var(axis=1), 1 / (2 * 2 + 4 - 1), rtol=0.04)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("bayes_factor(z)", "default or flat prior, of z"),
        ("bayes_factor(x / sigma)", "default or flat prior, of sigma"),
        ("bayes_factor(means(x = 1))", "default or flat prior, of .*Intercept"),
        ("bayes_factor(dose)", "no simple form"),
        ("bayes_factor(x > 0)", "no density"),
        ("bayes_factor(share, at = -1)", "prior density of share at -1 is 0"),
        ("1 / bayes_factor(x)", "one number with no draws"),
        ("2 * earlier", "one number with no draws"),
    ],
)
def test_refusals_come_before_sampling(study, question, message):
    priors = {"x": "normal(0, 1)", "dose": "horseshoe", "share": "exponential(1)"}
    with pytest.raises(UserError, match=message):
        study(
            "y ~ x + z + dose + share", priors=priors, questions={"earlier": "bayes_factor(x)", "q": question}
        )


def test_verification_holds_a_value_to_its_error_and_a_bound_to_its_side():
    def errors(old, new):
        cells = (
            {"value": value, "mcse": None if bound else value / 20, "bound": bound}
            for value, bound in (old, new)
        )
        return bayes_factor_gap(*cells).errors

    assert errors((10, None), (10.5, None)) < 1 < 9 < errors((10, None), (20, None))
    assert errors((50, "at least"), (500, None)) == 0
    assert errors((50, "at least"), (2, None)) > 7
    assert errors((2, None), (50, "at least")) > 7
