import pytest

from bayescli.workflow.analyse import analyse
from projects import line_data

QUESTIONS = {"double": "2 * x", "rising": "x > 0"}


@pytest.fixture
def sensitivities(fit_of):
    def find(data=None, **keys):
        results = analyse(*fit_of(data or line_data(), questions=QUESTIONS, **keys))
        return {each.name: each for each in results.sensitivity}

    return find


def test_default_priors_raise_no_alarm(sensitivities):
    found = sensitivities()
    assert list(found) == ["double", "Intercept", "x", "arm[b]", "sigma"]
    assert not any(each.verdict for each in found.values())
    assert all(each.likelihood > 0.05 for each in found.values())


def test_a_prior_that_contradicts_the_data_is_named(sensitivities):
    found = sensitivities(priors={"x": "normal(1, 0.15)"})
    for name in ("x", "double"):
        assert (found[name].verdict, found[name].most_sensitive_to) == ("prior and data conflict", "x")


def test_a_prior_that_drowns_the_data_is_named(sensitivities):
    found = sensitivities(priors={"x": "normal(2, 0.002)"})
    assert found["x"].verdict == "strong prior, weak data"
    assert found["sigma"].verdict == ""


def test_a_constant_is_left_out_and_flat_priors_move_nothing(sensitivities):
    found = sensitivities(priors={"sigma": "constant(1)", "slopes": "flat", "Intercept": "flat"})
    assert "sigma" not in found
    assert found["x"].prior == 0


def test_priors_alone_have_no_sensitivity(sensitivities):
    assert sensitivities(prior_only=True) == {}
