"""Every example's exported program, against the plain program and against NumPy."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bayescli.analysis.loo.row_pass import likelihood_and_mean
from bayescli.engine_records import Draws
from bayescli.engines.embedded import Embedded
from bayescli.model.export import exported
from bayescli.model.latent.scoring import averaged_scores
from bayescli.model.latent.variables import variables_of
from bayescli.model.program import plain_program, posterior_of
from components.examples import MODELS, build
from export.limited import LIMITED, build_limited
from export.reading import blocks_of, replicates_of, scores_of, values_of

pytestmark = pytest.mark.filterwarnings("ignore:stanli.*far slower")

REPLICATES, REFERENCES = 100, 400


def in_plain_terms(model, export, plain, variables):
    """The plain program's point, and the log Jacobian from its missing values to the exported ones."""
    blocks = blocks_of(model, export, {name: value[None] for name, value in variables.items()})
    b, values = np.linalg.solve(model.b.to_original, blocks["b"][:, 0]), dict(plain.program.start)
    for name in values:
        if name == "b":
            values[name] = b
        elif name.startswith("b_part_"):
            values[name] = b[_positions(plain.program.code, name)]
        elif not name.startswith("z_mi_"):
            values[name] = variables[export.names.get(name, name)]
    jacobian = 0
    for key in (name[2:] for name in values if name.startswith("z_mi_")):
        now = plain.constrain(plain.unconstrain(values))
        free = (
            np.log
            if f"vector<lower=0>[{len(now[key])}] {export.names[key]};" in export.program.code
            else np.array
        )
        values[f"z_{key}"] = (free(blocks[key][:, 0]) - free(now[key])) / now[f"scale_{key}"]
        jacobian += np.log(now[f"scale_{key}"]).sum()
    return plain.unconstrain(values), jacobian


def _positions(code, piece):
    index = (
        next(line for line in code.splitlines() if line.endswith(f"] = {piece};")).split("[")[1].split("]")[0]
    )
    ends = [int(end) for end in index.strip("{}").replace(":", ",").split(",")]
    return np.array(range(ends[0], ends[1] + 1) if ":" in index else ends) - 1


def for_stanli(code):
    """It lacks one of Stan's generators, which rejection from the uniform distribution stands in for."""
    stand_in = """functions {
      real angle_rng(real mu, real kappa) {
        real angle = uniform_rng(-pi(), pi());
        while (log(uniform_rng(0, 1)) > kappa * (cos(angle) - 1)) angle = uniform_rng(-pi(), pi());
        return mu + angle;
      }"""
    if "von_mises_rng" not in code:
        return code
    return code.replace("von_mises_rng", "angle_rng").replace("functions {", stand_in)


def repeated(built, point, count):
    """Every variable, with the generated quantities drawn afresh each time."""
    settings = {"warmup": 0, "step_size": 1e-300, "max_depth": 1, "adapt_engaged": False, "refresh": 0}
    fit = built._model.sample(chains=1, seed=1, inits=point[None], samples=count, **settings)
    return {name: fit.draws(name)[0] for name in fit.variables}


def check_posterior(model, export, built):
    """Gives the last point tried."""
    plain, gaps = Embedded(plain_program(model)), []
    centre, rng = built.unconstrain(export.program.start), np.random.default_rng(1)
    for _ in range(4):
        near = (centre + spread * rng.standard_normal(len(centre)) for spread in 0.4 ** np.arange(1, 9))
        point = next(each for each in near if built.density(each)[0] > -1e4)
        variables = built.constrain(point)
        same, jacobian = in_plain_terms(model, export, plain, variables)
        gaps.append(built.density(point)[0] - plain.density(same)[0] + jacobian)
    # Default priors keep six digits.
    assert np.ptp(gaps) < 1e-4
    theirs = Draws({k: v[None, None] for k, v in plain.constrain(same).items()}, {"lp__": np.zeros((1, 1))})
    ours = blocks_of(model, export, {name: value[None] for name, value in variables.items()})
    for key, block in posterior_of(model, plain.program, theirs).blocks.items():
        np.testing.assert_allclose(ours[key], block, rtol=1e-7, atol=1e-9, err_msg=key)
    return point


def check_scores(model, blocks, log_lik):
    expected, is_latent = scores_of(model, blocks), np.zeros(len(model.rows), dtype=bool)
    for each in variables_of(model):
        is_latent[each.rows] = True
    np.testing.assert_allclose(log_lik[0, ~is_latent], expected[0, ~is_latent], rtol=1e-7, atol=1e-8)
    if is_latent.any():
        rows, linear = model.rows, model.linear(model.rows.designs, blocks)
        plain = likelihood_and_mean(model, rows, values_of(model, blocks))
        averaged = np.exp(averaged_scores(likelihood_and_mean, plain, model, rows, linear, blocks, 1)[0].T)
        # One point in fifty is the draw's own.
        found = (50 * np.exp(log_lik) - np.exp(expected[0])) / 49
        error = np.sqrt(found.var(axis=0) / len(found) + averaged.var(axis=0) / len(averaged))
        distances = (found.mean(axis=0) - averaged.mean(axis=0))[is_latent] / (error[is_latent] + 1e-12)
        assert np.abs(distances).max() < 5


def check_replicates(model, blocks, variables):
    """Their ranks among NumPy's draws for their rows are uniform, and are correlated as those are."""
    rng, shape, ranks, references = np.random.default_rng(2), (REFERENCES, len(model.rows)), [], []
    each = zip(model.rows.outcomes, values_of(model, blocks), replicates_of(model, variables), strict=True)
    for number, (observed, values, drawn) in enumerate(each):
        reference = model.joint.draw(number, observed, values, np.random.default_rng(3), shape)
        assert not np.isnan(drawn).any()
        below, tied = ((test(reference[:, None], drawn)).sum(axis=0) for test in (np.less, np.equal))
        ranks.append(own := (below + (tied + 1) * rng.random(drawn.shape)) / (REFERENCES + 1))
        references.append(reference.argsort(axis=0).argsort(axis=0))
        spaced = np.linspace(0, 1, own.size)
        assert np.abs(np.sort(own, axis=None) - spaced).max() < (0.025 if model.independent else 0.05)
        assert np.abs(own.mean(axis=0) - 0.5).max() < 5 * np.sqrt((1 / REPLICATES + 1 / REFERENCES) / 12)
    if not model.independent or model.joint.informs:
        ours, theirs = (np.corrcoef(np.hstack(x).T) for x in (ranks, references))
        if (related := (np.abs(theirs) > 0.3) & (theirs < 0.999)).sum() > 20:
            assert np.abs((np.sign(theirs) * (ours - theirs))[related].mean()) < 0.1


def check(model):
    export = exported(model)
    built = Embedded(replace(export.program, code=for_stanli(export.program.code)))
    variables = repeated(built, check_posterior(model, export, built), REPLICATES)
    one = blocks_of(model, export, {name: value[:1] for name, value in variables.items()})
    blocks = {key: np.repeat(block, REFERENCES, axis=1) for key, block in one.items()}
    if not model.prior_only:
        check_scores(model, blocks if variables_of(model) else one, variables["log_lik"])
    check_replicates(model, blocks, variables)


@pytest.mark.parametrize("name", MODELS)
def test_it_has_the_posterior_the_scores_and_the_draws_of_the_fit(name):
    check(build(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", LIMITED)
def test_so_it_has_under_censoring_truncation_and_other_links(name):
    check(build_limited(name))


@pytest.mark.parametrize(
    "name", ["slopes", "gaps", "measurement error", "hurdle", "autoregression", "dirichlet"]
)
def test_so_it_has_with_the_priors_alone(name):
    check(replace(build(name), prior_only=True))


@pytest.mark.slow
@pytest.mark.skipif("CMDSTAN" not in os.environ, reason="needs CmdStan")
def test_cmdstan_accepts_every_program_without_a_warning(tmp_path):
    for model in (*map(build, MODELS), *map(build_limited, LIMITED)):
        (path := tmp_path / "model.stan").write_text(code := exported(model).program.code)
        done = subprocess.run(
            [Path(os.environ["CMDSTAN"], "bin", "stanc"), path], capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, ""), code
