"""The priors of the scales and the coefficients, and the record of their draws."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.linear.squares import NORMAL, Squares
from bayescli.fitting.exact.main_parameters import MainParameters, covariance_root
from bayescli.language.values import Floats, Indices
from bayescli.model.fitted import Posterior
from bayescli.parameters.blocks import Blocks, GaussianBlock
from bayescli.parameters.distributions import DISTRIBUTIONS
from bayescli.parameters.prior import Prior

_NEAR = 8.0  # so near to the start, a position is seldom impossible
# In posterior sds; and in log density.
_UNSEEN, _CONFLICT, _NEGLIGIBLE = 4.0, 4.0, 7.0
_UNMOVED = 1e-200  # the engine gives a zero as some such number


class Priors:
    """A position is of the scales alone, on Stan's unconstrained scale. `b` has the fitted coefficients.

    Thousands of those would slow the program of the main parameters. So it has only the terms in which some
    prior is neither normal nor a shrinking one, and has them without bounds, so that it reads their values.
    """

    def __init__(self, squares: Squares) -> None:
        self._squares, model = squares, squares.model
        terms, b = model.coefficients.effects["mu"], model.b
        is_other = np.array([_is_other(p) for p in b.priors])
        widths = [len(term.names()) for term in terms]
        kept = [own.any() for own in np.split(is_other, np.cumsum(widths)[:-1])]
        self._listed = np.flatnonzero(np.repeat(kept, widths))
        priors = [
            replace(b.priors[n], lower=-np.inf, upper=np.inf) if is_other[n] else Prior("flat")
            for n in self._listed
        ]
        names, start = tuple(b.names[n] for n in self._listed), b.start[self._listed]
        own = replace(
            b, names=names, start=start, priors=tuple(priors), to_original=np.eye(len(names)), shift=0 * start
        )
        coefficients = replace(model.coefficients, effects={"mu": tuple(compress(terms, kept))})
        smaller = replace(model, coefficients=coefficients, layout={**model.layout, "b": own})
        self._main = MainParameters(smaller)
        self._whole = self._main.position(smaller.start)
        self._is_b = (
            self._main.position({**smaller.start, "b": 2 * np.abs(smaller.start["b"]) + 1}) != self._whole
        )
        self._bounds = np.reshape([(prior.lower, prior.upper) for prior in squares.priors], (-1, 2)).T
        self.start = self._whole[~self._is_b]
        if not np.isfinite(self.log_prior(self.start[None])).all():
            raise InDoubt("the priors are not defined where it starts")
        size = len(self.start)
        self.places: dict[str, Indices] = {
            key: np.flatnonzero(~np.isclose(own[1:], own[0], atol=_UNMOVED).reshape(size, -1).all(axis=1))
            for key, own in self.scales(self.start + 0.1 * np.eye(size + 1, size, -1)).items()
        }

    def position(self, point: Blocks) -> Floats:
        return self._main.position({**point, "b": point["b"][self._listed]})[~self._is_b]

    def scales(self, positions: Floats) -> dict[str, Floats]:
        """Sigma, the Cholesky factor of each term's covariance, and `log_prior`.

        Where that is not finite, as at a correlation that rounds to 1, the scales are those of the start.
        """
        possible = np.abs(positions - self.start).max(axis=1) < _NEAR
        possible[~possible] = np.isfinite(self.log_prior(positions[~possible]))
        try:
            variables = self._main.variables(
                self._with(np.where(possible[:, None], positions, self.start), None)
            )
        except RuntimeError:
            if len(positions) == 1:
                return {**self.scales(self.start[None]), "log_prior": np.full(1, -np.inf)}
            return joined([self.scales(half) for half in np.array_split(positions, 2)])
        found = {"sigma": variables["sigma"], "log_prior": np.where(possible, variables["lp__"], -np.inf)}
        for effects in self._squares.model.effects:
            found[effects.key("root")] = covariance_root(variables, effects)
        return found

    def log_prior(self, positions: Floats, b: Floats | None = None) -> Floats:
        """With the Jacobian. Of priors on `b` that are normal or shrink, it has only the bounds."""
        found, (lower, upper) = self._main.log_prior(self._with(positions, b)), self._bounds
        return found if b is None else np.where(((lower < b) & (b < upper)).all(axis=1), found, -np.inf)

    def posterior(
        self, positions: Floats, b: Floats, effects: Mapping[GaussianBlock, Floats], lp: Floats
    ) -> Posterior:
        model, (means, precisions) = self._squares.model, self._squares.normal_priors
        found = self._main.posterior(self._main.variables(self._with(positions, b)), effects, {"lp__": lp})
        log_priors, columns = dict(found.log_priors), model.coefficients.columns["mu"]
        for place in np.flatnonzero(precisions):
            own, (term, _) = self._squares.priors[place], columns[self._squares.free[place]]
            name = own.key or ("slopes" if term.factors else "Intercept")
            twice = (
                math.log(precisions[place] / math.tau) - precisions[place] * (b[:, place] - means[place]) ** 2
            )
            log_priors[name] = log_priors.get(name, 0) + twice / 2
        blocks = {**found.blocks, "b": self._reported(self._every(b).T)}
        return Posterior(model.layout, blocks, log_priors, found.sampler)

    def refuse_conflict(self, position: Floats, b: Floats) -> None:
        """Proposals follow the rows. A prior that they contradict may have a peak of its own, never proposed.

        The rows' density there is bounded as if a scale could grow as freely as the fewest units allow.
        """
        squares, means = self._squares, b.mean(axis=0)
        centres = np.array([prior.start() if _is_other(prior) else np.nan for prior in squares.priors])
        distances = np.abs(centres - means) / (sds := b.std(axis=0))
        # Proposals also step over a spike that is narrower than they are, however near it is.
        is_spike = np.array([prior.spread for prior in squares.priors]) < sds
        if (far := (distances > _UNSEEN) | (is_spike & np.isfinite(centres))).any():
            there, here = self.log_prior(
                np.array([position] * 2), np.array([np.where(far, centres, means), means])
            )
            units = min([squares.count, *(effects.levels for effects in squares.designs)])
            loss = units / 2 * np.log1p(distances[far].min() ** 2 / units)
            if there - here > max(_CONFLICT, loss - _NEGLIGIBLE):
                raise InDoubt("a coefficient's prior and the rows disagree, so there may be two peaks")

    def _reported(self, values: Floats) -> Floats:
        """Of thousands of coefficients, centring moves only a few."""
        to_original = self._squares.model.b.to_original
        moved = (to_original != np.eye(len(values))).any(axis=1)
        found = values.copy()
        found[moved] = to_original[moved] @ values
        return found

    def _every(self, b: Floats) -> Floats:
        """With the constants."""
        if b.shape[1] == len(start := self._squares.model.b.start):
            return b
        found = np.tile(start, (len(b), 1))
        found[:, self._squares.free] = b
        return found

    def _with(self, positions: Floats, b: Floats | None) -> Floats:
        whole = np.tile(self._whole, (len(positions), 1))
        whole[:, ~self._is_b] = positions
        if b is not None and len(self._listed):
            whole[:, self._is_b] = self._every(b)[:, self._listed]
        return whole


def _is_other(prior: Prior) -> bool:
    return prior.name in DISTRIBUTIONS and prior.name not in NORMAL


def joined(parts: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
