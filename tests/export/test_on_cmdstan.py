"""One exported program with many families and terms, compiled and sampled as a user would."""

import os

import numpy as np
import pytest

from bayescli.analysis.loo.pointwise import pointwise_loo
from bayescli.analysis.loo.psis import leave_one_out
from bayescli.fitting.sampling import fit_model
from bayescli.model.export import exported
from components.examples.outcomes import several
from export.reading import blocks_of
from modelling import prepared_of, study

EXAMPLE = several(
    (["income ~ age + arm + (age | pupil)", "sigma ~ z"], "gaussian"),
    ("won ~ age + s(z, k = 4)", "bernoulli"),
    ("count ~ mo(dose) + offset(log(w))", "negbinomial"),
    ("grade ~ age", "cumulative"),
    ("days | cens(lost) ~ age", "weibull"),
    ("log(w) ~ z + ar(day)", "gaussian"),
    ("visits ~ z", "hurdle_poisson"),
)


def columns():
    """In everyday units, which Stan's random starts know nothing of."""
    own, rng = study(), np.random.default_rng(5)
    return own | {
        "age": 12 * own["x"] + 10,
        "income": 9000 * own["y"] + 30000,
        "days": 400 * rng.weibull(1.5, 96),
        "lost": 1 * (rng.random(96) < 0.3),
        "day": rng.permutation(110)[:96],
        "visits": rng.poisson(3, 96) * (rng.random(96) < 0.7),
    }


def compared(prepared, folder, draws=400, **settings):
    """How far medians lie from the fit's, in its sds; the log ratios of the spreads; and both elpds."""
    import cmdstanpy

    fit = fit_model(prepared.model, prepared.spec.sampling)
    export = exported(model := fit.model)
    (folder / "model.stan").write_text(export.program.code)
    (folder / "data.json").write_bytes(export.program.json())
    sampled = cmdstanpy.CmdStanModel(stan_file=folder / "model.stan").sample(
        str(folder / "data.json"), chains=2, seed=1, iter_warmup=draws, iter_sampling=draws,
        adapt_delta=0.9, show_progress=False, output_dir=folder, **settings,
    )  # fmt: skip
    variables = sampled.stan_variables()
    assert all(np.isfinite(drawn).all() for name, drawn in variables.items() if name.startswith("y_rep"))
    ours, theirs = (
        np.vstack([blocks[key] for key in model.layout])
        for blocks in (blocks_of(model, export, variables), fit.posterior.blocks)
    )
    (low, middle, high), (least, centre, most) = (
        np.quantile(x, [0.16, 0.5, 0.84], axis=1) for x in (ours, theirs)
    )
    elpds = leave_one_out(variables["log_lik"].T.copy()).elpd, pointwise_loo(fit, model.rows.row_weights).elpd
    return (middle - centre) / (most - least) * 2, np.log((high - low) / (most - least)), elpds


@pytest.mark.slow
@pytest.mark.skipif("CMDSTAN" not in os.environ, reason="needs CmdStan")
def test_from_random_starts_it_gives_the_posterior_and_the_elpd_of_the_fit(tmp_path):
    shifts, widths, (ours, theirs) = compared(prepared_of(columns(), *EXAMPLE), tmp_path)
    # With some 200 effective draws, each has a Monte Carlo error of about 0.09.
    assert np.abs(shifts).max() < 0.35 and np.abs(widths).max() < 0.35
    assert abs(ours.sum() - theirs.sum()) < 2 and np.abs(ours - theirs).max() < 0.5
