"""Everything that is computed for a calibration. The outputs only format it."""

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.spec.records import Spec

FALSE_ALARMS = 0.01


@immutable(eq=False)
class Trial:
    """One simulated data set and its fit. Each array has an entry for each parameter.

    `rank` counts the spaced draws that lie below the truth, and has one more entry, for the log-likelihood.
    `lower` and `upper` are shaped (intervals, parameters).
    """

    truth: Floats
    rank: Indices
    median: Floats
    lower: Floats
    upper: Floats
    converged: bool


@immutable(eq=False)
class Recovery:
    """One quantity over all the trials. `below` is the share of its ranks in each bin or an earlier one.

    `coverage` has the share of trials whose truth lay in each of the central intervals. `shape` says what is
    wrong with the posteriors, if the ranks fail. The log-likelihood comes last, and has ranks only.
    """

    name: str
    truth: Floats
    median: Floats
    rank: Indices
    below: Floats
    coverage: tuple[float, ...]
    p_value: float
    shape: str


@immutable(eq=False)
class Calibration:
    """A quantity fails if its `p_value` is under `level`, or, what is the same, if `below` leaves the `band`.

    `usual_coverage` has, for each interval, the range in which 95% of a calibrated model's coverages lie.
    """

    spec: Spec
    trials: int
    intervals: tuple[float, ...]
    recoveries: tuple[Recovery, ...]
    level: float
    band: Floats
    usual_coverage: tuple[tuple[float, float], ...]
    notes: tuple[str, ...]

    @property
    def failures(self) -> list[Recovery]:
        return [recovery for recovery in self.recoveries if recovery.shape]

    def worst(self, count: int) -> list[Recovery]:
        """Those with the least uniform ranks, in their own order."""
        chosen = set(sorted(self.recoveries, key=lambda recovery: recovery.p_value)[:count])
        return [recovery for recovery in self.recoveries if recovery in chosen]
