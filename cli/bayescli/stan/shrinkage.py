"""Coefficients that share a horseshoe or an R2D2 prior, with brms's meaning of each argument."""

from functools import partial

import numpy as np

from bayescli.language.stan import number
from bayescli.model.model import Model
from bayescli.model.predictor import Blocks, Predictor
from bayescli.model.priors.distributions import SHRINKAGE
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.log_priors import LogPriors
from bayescli.stan.tuning import Tuning


def shrunk(
    model: Model, predictor: Predictor, positions: list[int], tuning: Tuning | None, log_priors: LogPriors
) -> tuple[list[Fragment], str]:
    """The fragments, and the Stan expression for the coefficients."""
    prior, tag, size = model.priors.coefficients.priors[positions[0]], positions[0] + 1, len(positions)
    settings = dict(zip(SHRINKAGE[prior.name], prior.arguments, strict=True))
    noise = " * sigma" if predictor.role == "mean" and "sigma" in model.priors.family else ""
    if prior.name == "horseshoe":
        scale = settings["par_ratio"] / len(model.rows) ** 0.5 or settings["scale_global"]
        start = {f"local_{tag}": np.ones(size), f"global_{tag}": scale / 2, f"slab_{tag}": 1.0}
        density = f"student_t_lpdf(global_{tag} | {number(settings['df_global'])}, 0, {number(scale)})"
    else:
        start = {f"shares_{tag}": np.full(size, 1 / size), f"R2_{tag}": settings["mean_R2"]}
        shapes = settings["prec_R2"] * np.array([settings["mean_R2"], 1 - settings["mean_R2"]])
        density = f"beta_lpdf(R2_{tag} | {', '.join(map(number, shapes))})"
    log_priors.add_term(prior.key, density)
    starts = {name: partial(_kept, name, usual) for name, usual in start.items()}
    scales = render(prior.name, {}, starts, tag=tag, size=size, noise=noise, **settings)
    data = {f"info_b_{tag}": tuning.info[positions]} if tuning else {}
    raw = render(
        "shrunk", data, {f"z_b_{tag}": lambda _: np.zeros(size)}, tag=tag, size=size, placed=bool(tuning)
    )
    return [*[render("placing_one", {})] * bool(tuning), scales, raw], f"shrunk_{tag}"


def _kept(name: str, usual: object, point: Blocks) -> object:
    return point.get(name, usual)
