"""Whether draws can be trusted; and if not, which parameters are at fault and what to try."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.errors import listing
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.fitted import Convergence, Posterior, Problem
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks

HIGHEST_RHAT = 1.01
# By chance alone, the excess over 1 of the highest of many R-hats grows with the log of their number.
_FEW_PARAMETERS, _GROWTH = 10, 0.12
LEAST_ESS_A_CHAIN = 100

_RARE, _TAIL, _ESS_FOR_TAILS = 1 / 2000, 0.01, 1000
_NECK = 0.1  # a divergence among the lowest values of a scale may hide the neck of a funnel
_MOST_NAMED = 3
_TRADE_OFF = 0.9
_FAR_APART_RHAT = 1.2
_JUMP = "If the formula jumps at an unknown c, use inv_logit((x - c) / width), and not x > c. Otherwise:"
_LONGER = "Raise sampling.draws."
_ONE_WAY = "The model fits the data in more than one way. Bound or tighten the priors so that one is left."


def highest_rhat(parameters: Floats) -> Floats:
    """Sound chains pass it for so many parameters about as often as they pass 1.01 for ten."""
    return 1 + (HIGHEST_RHAT - 1) * (1 + _GROWTH * np.log(np.maximum(parameters / _FEW_PARAMETERS, 1)))


@immutable
class Health:
    """The worst of each diagnostic."""

    chains: int
    draws: int
    divergences: int
    stuck: bool
    steps_a_draw: float
    rhat: float
    ess: float

    @property
    def enough_draws(self) -> bool:
        return self.ess >= LEAST_ESS_A_CHAIN * self.chains

    @property
    def long_enough(self) -> bool:
        """In shorter chains, even independent draws would often fail R-hat."""
        return self.draws >= 2 * LEAST_ESS_A_CHAIN * self.chains


@immutable(eq=False)
class Diagnosis:
    """`modes` are those that the chains took in turn, each with its share of the mass; none if only one."""

    model: Model
    posterior: Posterior
    convergence: Convergence
    modes: Sequence[tuple[Blocks, float]] = ()

    @cached_property
    def health(self) -> Health:
        sampler = self.posterior.sampler
        return Health(
            self.posterior.chains,
            self.posterior.draws,
            int(self.posterior.diverged.sum()),
            bool((np.ptp(sampler["lp__"], axis=1) == 0).any()),
            float(np.mean(sampler.get("n_leapfrog__", 0))),
            float(self._rhats.max()),
            float(self._sizes.min()),
        )

    def outlives_divergences(self, coarser: Posterior) -> bool:
        """Whether they are so rare, and the tails so like those of a run with longer steps, as not to matter.

        Where divergences do keep a sampler out of a tail, shorter steps take it further in.
        """
        health = self.health
        if self._are_apart or health.divergences > _RARE * health.draws or health.ess < _ESS_FOR_TAILS:
            return False
        highest = _TAIL + 3 * np.sqrt(2 * _TAIL / health.ess)
        for key in (key for key, block in self.model.layout.items() if block.main and block.names):
            low, high = np.quantile(coarser.blocks[key], [_TAIL, 1 - _TAIL], axis=1, keepdims=True)
            draws = self.posterior.blocks[key]
            if max((draws < low).mean(axis=1).max(), (draws > high).mean(axis=1).max()) > highest:
                return False
            at_divergences = draws[:, self.posterior.diverged.ravel()]
            if self.model.layout[key].least == 0 and (np.quantile(draws, _NECK, 1) > at_divergences.T).any():
                return False
        return len(list(self._problems())) == 1

    def problems(self) -> list[Problem]:
        first = [_JUMP] * any(formula.compares_unknowns for formula in self.model.nonlinear.values())
        first += dict.fromkeys(each.family.advice for each in self.model.outcomes if each.family.advice)
        return [replace(each, advice=" ".join([*first, each.advice])) for each in self._problems()]

    def _problems(self) -> Iterator[Problem]:
        health = self.health
        if self._are_apart:
            yield self._separate_modes()
            return
        if health.divergences:
            places = self._where_draws_diverged()
            finding = f"{health.divergences:,} of {health.draws:,} draws diverged"
            yield Problem(f"{finding}, at unusual values of {self._named(places)}", self._advice(places[0]))
        if health.stuck:
            yield Problem("a chain never moved", self._advice(self._worst(self._rhats, 0)[0]))
        if (excess := self._rhats - self._highest_rhats).max() > 0:
            places = self._worst(excess, 0)
            finding = (
                f"the chains disagree about {self._named(places)}: R-hat is {self._rhats[places[0]]:.4g}"
            )
            yield Problem(
                f"{finding}, above {self._highest_rhats[places[0]]:.4g}", self._mixing_advice(places[0])
            )
        if not health.enough_draws:
            places = self._worst(-self._sizes, -LEAST_ESS_A_CHAIN * health.chains)
            finding = f"the {health.draws:,} draws of {self._named(places)} are too alike"
            worth = f"they are worth only {int(health.ess)} independent ones (the ESS)"
            yield Problem(
                f"{finding}: {worth}, and {LEAST_ESS_A_CHAIN * health.chains:,} are needed",
                self._mixing_advice(places[0]),
            )

    @property
    def _are_apart(self) -> bool:
        """Whether there are modes that the chains were not seen to cross between."""
        return bool(self.modes) and (self.health.rhat > HIGHEST_RHAT or self.health.chains == 1)

    @cached_property
    def _rhats(self) -> Floats:
        return np.nan_to_num(self.convergence.rhat, nan=1)

    @cached_property
    def _highest_rhats(self) -> Floats:
        """Main parameters and single effects are counted apart, so that many effects excuse only effects."""
        is_main = np.array(self.model.is_main)
        return highest_rhat(np.where(is_main, is_main.sum(), (~is_main).sum()))

    @cached_property
    def _sizes(self) -> Floats:
        return np.nan_to_num(np.fmin(self.convergence.ess_bulk, self.convergence.ess_tail), nan=np.inf)

    @cached_property
    def _keys(self) -> list[tuple[str, int]]:
        """Each parameter's block, and its place there."""
        return [(key, n) for key, block in self.model.layout.items() for n in range(len(block.names))]

    @cached_property
    def _main(self) -> dict[int, Floats]:
        """The standardised ranks of the main parameters that vary, by their places."""
        found = {}
        for place, draws in enumerate(self.posterior.parameters.values()):
            if self.model.layout[self._keys[place][0]].main and np.ptp(draws) > 0:
                ranks = draws.argsort().argsort()
                found[place] = (ranks - ranks.mean()) / ranks.std()
        return found

    def _name(self, place: int) -> str:
        """Single effects go by their term: their own names would list people."""
        key, row = self._keys[place]
        if (block := self.model.layout[key]).main:
            return block.names[row]
        return f"the effects of {block.columns[row * len(block.columns) // len(block.names)]}"

    def _named(self, places: Sequence[int]) -> str:
        return listing(list(dict.fromkeys(map(self._name, places)))[:_MOST_NAMED], quote="")

    def _worst(self, scores: Floats, limit: float) -> list[int]:
        return [int(scores.argmax()), *(n for n in np.argsort(-scores)[1:50].tolist() if scores[n] > limit)]

    def _where_draws_diverged(self) -> list[int]:
        diverged = self.posterior.diverged.ravel()
        scores = np.zeros(len(self._keys))
        for place, ranks in self._main.items():
            scores[place] = abs(ranks[diverged].mean())
        return self._worst(scores, 0.8 * scores.max())

    def _separate_modes(self) -> Problem:
        """Names the parameter in which they lie most sds of one chain apart."""
        first_chain = self.posterior.at(slice(self.posterior.draws // self.posterior.chains))
        spreads = np.concatenate([draws.std(axis=1) for draws in first_chain.values()])
        values = [np.concatenate([point[key][:, 0] for key in first_chain]) for point, _ in self.modes]
        name = self._name(int((np.ptp(values, axis=0) / np.where(spreads > 0, spreads, np.inf)).argmax()))
        shares = listing([f"{share:.0%}" for _, share in self.modes], quote="")
        finding = f"the posterior has {len(self.modes)} separate modes, with about {shares} of its mass"
        return Problem(f"{finding}, which differ most in {name}", _ONE_WAY)

    def _mixing_advice(self, place: int) -> str:
        if not self.health.long_enough:
            return _LONGER
        if self.health.rhat > _FAR_APART_RHAT and not self.health.divergences:
            return f"{_ONE_WAY} {self._advice(place)}"
        return f"{self._advice(place)} Or raise sampling.draws."

    def _advice(self, place: int) -> str:
        own = self._main.get(place)
        ties = {
            n: abs(ranks @ own) / len(own)
            for n, ranks in self._main.items()
            if own is not None and n != place
        }
        partner = max(ties, key=ties.__getitem__, default=None)
        if partner is not None and ties[partner] > _TRADE_OFF:
            return f"{self._name(place)} trades off against {self._name(partner)}. {self._remedy(place)}"
        return self._remedy(place)

    def _remedy(self, place: int) -> str:
        model, (key, row), name = self.model, self._keys[place], self._name(place)
        block = model.layout[key]
        crowded = [each for each in model.effects if 2 * each.size > len(model.rows)]
        if key in model.family_layout and crowded:
            term = listing(model.layout[crowded[0].key("sd")].names, quote="")
            return (
                f"With so few rows for each effect, {name} is hard to tell from {term}: simplify that term."
            )
        if block is model.b and block.priors[row].shrinks:
            return "Shrink less sharply, as with horseshoe(df = 3), or use a normal prior."
        for family in (
            each.family for each in model.outcomes if block is model.b and each.family.link_overreaches
        ):
            return f"The {family.link.name} link lets the mean reach its limit: use {family.links[0].name}."
        return block.advice.replace("{name}", name)
