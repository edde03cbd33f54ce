"""The true values of me() and mi() in the exported program."""

from collections.abc import Iterator, Mapping

import numpy as np

from bayescli.language.stan import Code, number
from bayescli.model.latent.stan import measurements
from bayescli.model.latent.variables import outcome_number, variables_of
from bayescli.model.likelihoods.exported import Exporting
from bayescli.model.model import Model
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.naming import renamed
from bayescli.stan.readable import braced
from bayescli.terms.latent_values import LatentValues, Measured

_POINTS = 50


def true_values(model: Model, program: ProgramContext, export: Exporting) -> Iterator[Fragment]:
    for each in variables_of(model):
        if isinstance(each, Measured):
            yield from measurements(each, program)
            if size := len(each.rows):
                start = {f"z_{each.key}": lambda _, size=size: np.zeros(size)}
                yield render("export/measured", {}, start, key=each.key, name=each.name, size=size)
        elif len(each.rows):
            yield _gaps(each, model, export)


def averaged(model: Model, export: Exporting, predictors: Mapping[str, str], scores: list[str]) -> list[str]:
    """The scores with each row's true values integrated out. `predictors` are the statements that read them.

    As in `scoring.py`, the draw's own values are among the points, so leave-one-out weights are exact.
    """
    if not (variables := [each for each in variables_of(model) if len(each.rows)]):
        return scores
    own = [
        *(each.key for each in variables),
        *(export.variables[key].text for key in export.predictors),
        "log_lik",
    ]
    body = [f"vector[{len(each.rows)}] {each.key} = {each.key}__;" for each in variables]
    for each in variables:
        body += braced("if (m > 1)", _redrawn(each, model, export, predictors))
    body += [
        *predictors.values(),
        "vector[N] log_lik = rep_vector(0, N);",
        *scores,
        "each_log_lik[:, m] = log_lik;",
    ]
    names = {name: f"{name}_tried" for name in own} | {f"{each.key}__": each.key for each in variables}
    return [
        "// A row's likelihood is averaged over true values: this draw's own, and others from their model.",
        *braced("", [
            f"matrix[N, {_POINTS}] each_log_lik;",
            *braced(f"for (m in 1:{_POINTS})", [renamed(line, names) for line in body]),
            f"for (n in 1:N) log_lik[n] += log_sum_exp(each_log_lik[n]) - log({_POINTS});",
        ]),
    ]  # fmt: skip


def _gaps(each: LatentValues, model: Model, export: Exporting) -> Fragment:
    """They are sampled on the scale that their outcome is modelled on."""
    place = outcome_number(each, model)
    outcome, observed = model.outcomes[place], model.rows.outcomes[place]
    sampled = each.key + "_modelled" * bool(outcome.transform.steps)
    seen = observed.modelled[~observed.gaps]
    ends = zip(("lower", "upper"), outcome.family.bounds, strict=True)
    bounds = ", ".join(f"{end}={number(x)}" for end, x in ends if np.isfinite(x))
    bounds = bounds or f"offset={seen.mean():.6g}, multiplier={seen.std() or 1:.1g}"
    density = outcome.family.stan_distribution(export.inputs(outcome, observed)).log_density(
        Code(f"{sampled}[k]")
    )
    return render(
        "export/gaps", {f"stand_in_{each.key}": each.stand_ins, f"rows_{each.key}": each.rows + 1},
        {sampled: lambda point: outcome.transform.forward(point[each.key][:, 0])},
        key=each.key, name=each.name, size=len(each.rows), sampled=sampled, bounds=bounds, density=density,
        raw=outcome.transform.stan_inverse(Code(sampled, per_row=True)),
    )  # fmt: skip


def _redrawn(each: LatentValues, model: Model, export: Exporting, predictors: Mapping[str, str]) -> list[str]:
    key, loop = each.key, f"for (k in 1:{len(each.rows)})"
    if isinstance(each, Measured):
        return braced(loop, [f"{key}[k] += scale_{key}[k] * (normal_rng(0, 1) - z_{key}[k]);"])
    place = outcome_number(each, model)
    outcome = model.outcomes[place]
    draw = outcome.family.stan_distribution(export.inputs(outcome, model.rows.outcomes[place])).safe_draw
    body = [f"int n = rows_{key}[k];", f"{key}[k] = {outcome.transform.stan_inverse(draw)};"]

    return [*(text for key, text in predictors.items() if outcome.namespace.owns(key)), *braced(loop, body)]
