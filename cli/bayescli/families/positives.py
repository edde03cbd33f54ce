"""What the families of positive numbers share."""

import math

import numpy as np
import scipy

from bayescli.families.base import Family, Sample, StanRows
from bayescli.families.links import FOR_POSITIVES, LOG
from bayescli.families.support import POSITIVES
from bayescli.language.stan import Code
from bayescli.language.values import Floats

SMALLEST = np.finfo(float).tiny


class Positives(Family):
    """mu is the mean."""

    links, support, mu_range = FOR_POSITIVES, POSITIVES, (0, math.inf)
    mixes = True

    def spread_of_logs(self, sample: Sample) -> float:
        """Of the rows that are seen: those censored at one limit would make it look like none."""
        logs = logged(sample)
        if np.count_nonzero(seen := logs.known.get("censoring", 1) == 0) > 1:
            logs = logs.where(seen)
        return logs.spread(logs.y - logs.offset if self.link is LOG else logs.y)


def logged(sample: Sample) -> Sample:
    """A censored row may hold 0."""
    positive = sample.where(sample.y > 0)
    return positive.of(np.log(positive.y))


def above_zero(draws: Floats) -> Floats:
    """A draw that underflows stays inside the support."""
    return np.maximum(draws, SMALLEST)


def stan_log_y(rows: StanRows) -> Code:
    return rows.data("log_y", np.log(rows.y))


def gamma_tail(shape: Floats, x: Floats, upper: bool) -> Floats:
    """Of the gamma distribution with rate 1."""
    return (scipy.special.gammaincc if upper else scipy.special.gammainc)(shape, x)
