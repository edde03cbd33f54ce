"""The sampler's checks of itself. A chain that never enters a tail can still pass R-hat."""

from collections.abc import Sequence

import numpy as np

from bayescli.fitting.exact.base import InDoubt
from bayescli.fitting.exact.groups.kernel import Batch
from bayescli.fitting.exact.groups.mains import Mains
from bayescli.fitting.exact.groups.proposal import Proposal
from bayescli.fitting.exact.groups.rows import GroupedRows
from bayescli.fitting.exact.groups.slices import Slices
from bayescli.fitting.modes.conflicts import by_the_data_alone, contestable
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.parameters.blocks import Blocks

_MOST_ROUNDING = 0.005  # in log density
_PROBES = np.array([3.5, 6.0, 10.0])  # in the proposal's scales
_LEAPS = np.array([-5.0, -3.0, -1.5, 1.5, 3.0, 5.0])  # on the unconstrained scale
# Against the centre: a density that could matter, and how much of it the proposal may fail to match.
_MATTERS, _MOST_UNDERWEIGHT = np.log(1e-3), np.log(30)
_LONGEST_STILL = 40  # among a thousand draws. Any longer, and the ESS in that tail is too low.
_CONFLICT = 3.0


def rounds_safely(rows: GroupedRows, exact: GroupedRows, mains: Mains, effects: list[Floats]) -> bool:
    """Whether single precision gives the differences between these chains' log-likelihoods, cell by cell."""
    errors = rows.cells(rows.given(mains), effects) - exact.cells(exact.given(mains), effects)
    return bool(max(np.ptp(errors.sum(axis=1)), np.ptp(errors, axis=0).max()) < _MOST_ROUNDING)


def check_tails(proposal: Proposal, slices: Slices) -> None:
    """Far along each axis, the proposal must keep up with the posterior for as long as that matters."""
    size = len(proposal.order)
    sides = (proposal.scales.innovations, proposal.locations.innovations)
    left, right = (
        np.concatenate([each.left for each in sides]),
        np.concatenate([each.right for each in sides]),
    )
    axes = np.vstack([-np.diag(left), np.diag(right)])
    steps = np.vstack([np.zeros(size), *(far * axes for far in _PROBES)])
    positions = proposal.placed(*proposal.split(steps))
    # Much further, a scale may have another mode.
    leaps = np.kron(_LEAPS[:, None], np.eye(size)[proposal.order[: len(proposal.scales.centre)]])
    positions = np.vstack([positions, positions[0] + leaps])
    heights = slices.in_turn(positions[1:])
    heights -= np.resize(slices.in_each(positions[:1]), len(heights))
    densities = proposal.log_density(positions)
    if ((heights > _MATTERS) & (heights - (densities[1:] - densities[0]) > _MOST_UNDERWEIGHT)).any():
        raise InDoubt("the posterior has a tail that its proposals would seldom reach")


def stood_still(batches: Sequence[Batch], draws: int) -> bool:
    """A chain does so where the posterior outweighs the proposal, and so it gets there too seldom."""
    longest = _LONGEST_STILL * max(1, draws / 1000) ** 0.5
    tallies = (tally for batch in batches for tally in batch.tallies)
    return any(tally.longest.max() * draws > longest * tally.steps for tally in tallies)


def check_priors_agree(model: Model, point: Blocks) -> None:
    """Where a stated prior is at odds with the data, one mode may follow each."""
    priors = model.b.priors
    if stated := contestable(model):
        alone = by_the_data_alone(model, point)
        for n in stated:
            spread = np.hypot(priors[n].spread, np.abs(alone.precision[n, n]) ** -0.5)
            if abs(alone.point["b"][n, 0] - priors[n].start()) > _CONFLICT * spread:
                raise InDoubt(f"the prior of {model.b.names[n]} is at odds with the data")
