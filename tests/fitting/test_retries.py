"""The rules that the manual's table of retries states, and the words of a fit that fails."""

import os
from dataclasses import replace

import numpy as np
import pytest

from bayescli.engine_records import Program, Run
from bayescli.engines import engine_for
from bayescli.engines.embedded import Embedded
from bayescli.fitting.convergence import convergence_of
from bayescli.fitting.diagnostics import Diagnosis, Health
from bayescli.fitting.retries import first_attempt, next_attempt
from bayescli.fitting.sampling import fit_model
from bayescli.model.fitted import Attempt, Posterior, Problem
from bayescli.spec.records import Sampling
from components.examples import build

SOUND = Health(chains=4, draws=4000, divergences=0, stuck=False, steps_a_draw=7, rhat=1.0, ess=4000)
QUICK, FULL = Attempt(100, 0.7, 7, 1), Attempt(1000, 0.9, 10, 1)


@pytest.mark.parametrize(
    ("name", "guided", "wanted"),
    [
        ("interactions", True, QUICK),
        ("slopes", True, Attempt(100, 0.9, 7, 1)),
        ("horseshoe", True, Attempt(1000, 0.97, 10, 1)),
        ("interactions", False, Attempt(1000, 0.97, 10, 1)),
    ],
)
def test_the_first_run(name, guided, wanted):
    assert first_attempt(Sampling(), build(name), guided) == wanted


@pytest.mark.parametrize(
    ("attempts", "finding", "wanted"),
    [
        ([QUICK], {"divergences": 3}, Attempt(100, 0.9, 10, 1)),
        ([QUICK], {"rhat": 1.015}, Attempt(100, 0.7, 10, 2)),
        ([QUICK], {"rhat": 1.1}, FULL),
        ([QUICK], {"ess": 50}, FULL),
        ([QUICK] * 3, {"divergences": 1}, FULL),
        ([QUICK, FULL], {"divergences": 3}, Attempt(1000, 0.97, 12, 1)),
        ([QUICK, FULL], {"ess": 50}, Attempt(1000, 0.9, 12, 2)),
        ([QUICK, Attempt(1000, 0.9, 12, 4)], {"ess": 50}, None),
        ([QUICK, Attempt(1000, 0.995, 12, 1)], {"divergences": 3}, None),
        ([QUICK, FULL], {"rhat": 1.6}, None),
        ([QUICK, FULL], {"ess": 50, "steps_a_draw": 600}, None),
        ([QUICK], {"rhat": 1.1, "draws": 400}, None),
        ([QUICK] * 5, {"divergences": 3}, None),
    ],
)
def test_the_next_run(attempts, finding, wanted):
    assert next_attempt(Sampling(), attempts, replace(SOUND, **finding)) == wanted


def test_stated_settings_stay():
    stated, last = Sampling(warmup=60, adapt_delta=0.5, max_treedepth=5), Attempt(60, 0.5, 5, 1)
    assert next_attempt(stated, [last], replace(SOUND, divergences=9)) is None
    assert next_attempt(stated, [last], replace(SOUND, ess=50)) == replace(last, thin=2)


@pytest.mark.parametrize(
    "engine",
    [
        "embedded",
        pytest.param(
            "cmdstan",
            marks=pytest.mark.skipif("CMDSTAN" not in os.environ, reason="needs CmdStan: set CMDSTAN"),
        ),
    ],
)
def test_only_a_long_warm_up_replaces_the_metric(engine):
    """Under the wrong metric, crossing the wide direction takes dozens of the narrow one's steps."""
    code = "parameters { vector[2] x; } model { x ~ normal(0, [1, 100]'); }"
    sampler = engine_for(engine, Embedded(Program(code, {}, {"x": np.zeros(2)})))

    def steps(warmup):
        run = Run(1, 2, 200, warmup, 0.8, 10, 1, np.eye(2), np.ones((2, 2)), 1)
        return sampler.sample(run, ["x"], None).sampler["n_leapfrog__"].mean()

    assert steps(100) > 30
    assert steps(300) < 10


def diagnosis_of(spoil, name="slopes", seed=1):
    model, rng = build(name), np.random.default_rng(seed)
    blocks = {key: rng.normal(size=(len(block.names), 4000)) for key, block in model.layout.items()}
    sampler = {"lp__": rng.normal(size=(4, 1000)), "divergent__": np.zeros((4, 1000))}
    spoil(blocks, sampler["divergent__"].reshape(-1))
    posterior = Posterior(model.layout, blocks, {}, sampler)
    return Diagnosis(model, posterior, convergence_of(posterior))


def problems_after(name, spoil):
    return diagnosis_of(spoil, name).problems()


@pytest.mark.parametrize(
    ("model", "key", "name", "advice"),
    [
        ("slopes", "sd_1", "sd(Intercept|school)", "take its term out"),
        ("slopes", "cor_1", "cor(Intercept,x|school)", "lkj"),
        ("slopes", "sigma", "sigma", "constant()"),
        ("merged rows", "b", "Intercept", "separates"),
        ("hinge", "b", "a~Intercept", "fewer unknowns"),
    ],
)
def test_divergences_name_the_parameter_that_they_gather_at(model, key, name, advice):
    def spoil(blocks, diverged):
        diverged[blocks[key][0] < -2] = 1

    [problem] = problems_after(model, spoil)
    assert problem.finding.endswith(f"at unusual values of {name}")
    assert advice in problem.advice


def test_slow_mixing_names_the_two_that_trade_off():
    def spoil(blocks, _):
        drift = 10 * np.sin(np.arange(4000) / 30)
        blocks["sigma"] += drift
        blocks["sd_1"][1] -= drift

    advice = problems_after("slopes", spoil)[-1].advice
    assert all(words in advice for words in ("trades off", "sigma", "sd(x|school)"))


def test_a_single_group_is_named_by_its_term():
    def spoil(blocks, _):
        blocks["r_1"][5, :1000] += 1

    assert "the effects of x|school" in problems_after("slopes", spoil)[0].finding


@pytest.mark.parametrize(
    ("count", "floor", "passes"), [(1, -9, True), (2, -9, True), (3, -9, False), (1, -1.8, False)]
)
def test_a_rare_divergence_passes_only_if_shorter_steps_found_no_more_tail(count, floor, passes):
    """The run with longer steps never got below `floor`, as in the neck of a funnel."""
    coarser = diagnosis_of(lambda blocks, _: blocks["sd_1"].clip(floor, out=blocks["sd_1"]), seed=2)

    def diverge_at_high_scales(blocks, diverged):
        diverged[np.flatnonzero(np.vstack([blocks["sd_1"], blocks["sigma"]]).min(axis=0) > 0)[:count]] = 1

    strict = diagnosis_of(diverge_at_high_scales)
    assert strict.outlives_divergences(coarser.posterior) == passes


def test_a_lone_divergence_at_a_low_scale_never_passes():
    coarser = diagnosis_of(lambda *_: None, seed=2).posterior
    strict = diagnosis_of(lambda blocks, diverged: diverged.put(blocks["sd_1"][0].argsort()[200], 1))
    assert not strict.outlives_divergences(coarser)


def test_excusing_a_divergence_does_not_excuse_separate_modes():
    coarser = diagnosis_of(lambda *_: None, seed=2).posterior
    strict = diagnosis_of(
        lambda b, diverged: diverged.put(np.vstack([b["sd_1"], b["sigma"]]).min(0).argmax(), 1)
    )
    sampler = {name: values.reshape(1, -1) for name, values in strict.posterior.sampler.items()}
    one_chain = replace(strict, posterior=replace(strict.posterior, sampler=sampler))
    modes = [(coarser.at(slice(n, n + 1)), 0.5) for n in range(2)]
    assert one_chain.outlives_divergences(coarser)
    assert not replace(one_chain, modes=modes).outlives_divergences(coarser)


def test_a_longer_run_keeps_the_sound_draws(monkeypatch):
    model, sampling = build("interactions"), Sampling(draws=301)
    first = fit_model(model, sampling).posterior.blocks["b"].reshape(-1, 4, 301)
    verdicts = iter([[Problem("too alike", "")], []])
    monkeypatch.setattr(Diagnosis, "problems", lambda _: next(verdicts))
    fit = fit_model(model, sampling)
    longer = fit.posterior.blocks["b"].reshape(-1, 4, 301)
    assert [each.thin for each in fit.attempts] == [1, 2]
    np.testing.assert_array_equal(longer[..., :150], first[..., 1::2])
    assert not np.isin(longer[..., 150:], first).any()
