"""Densities and conditional distributions of correlated normal values, window by window.

Values have variance 1 and are shaped (rows, draws), with the rows in the order of their keys.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from bayescli.immutable import immutable
from bayescli.language.values import Floats, Indices
from bayescli.terms.series.structure import Structure
from bayescli.terms.series.windows import Windows, by_pattern, chain, reach, series_of


@immutable(eq=False)
class Correlated:
    structure: Structure
    parameters: Floats
    keys: Indices
    values: Floats

    @cached_property
    def innovations(self) -> tuple[Floats, Floats]:
        """Each value standardised by the earlier rows, and the logarithm of its sd given them."""
        standard, log_sds = np.empty((2, *self.values.shape))
        for windows, draws, weights in self._whiteners():
            standard[windows.targets, draws] = self._whitened(windows, draws, weights)
            log_sds[windows.targets, draws] = -np.log(np.diagonal(weights, windows.given).T)
        return standard, log_sds

    def squares(self, keys: Indices) -> tuple[Floats, Floats]:
        """For the series of each of these keys: its number of rows, and their squared distance from 0."""
        series, starts, counts = np.unique(series_of(self.keys), return_index=True, return_counts=True)
        sums = np.zeros((len(series) + 1, self.values.shape[1]))
        sums[:-1] = np.add.reduceat(self.innovations[0] ** 2, starts)
        own = np.where(np.isin(series_of(keys), series), np.searchsorted(series, series_of(keys)), -1)
        return np.append(counts, 0.0)[own, None], sums[own]

    def given_others(self) -> tuple[Floats, Floats]:
        """Each row's mean and sd given all the rest, from the precision (Sundararajan and Keerthi 2001)."""
        pulls, precisions = np.zeros((2, *self.values.shape))
        for windows, draws, weights in self._whiteners():
            standard = self._whitened(windows, draws, weights)
            for rows, own in zip(windows.members.T, weights.swapaxes(0, 1), strict=True):
                pulls[rows, draws] += np.einsum("td,ctd->cd", own, standard)
                precisions[rows, draws] += (own**2).sum(axis=0)
        return self.values - pulls / precisions, precisions**-0.5

    def at(self, targets: Indices) -> tuple[Floats, Floats]:
        """The mean and sd at each of some other keys by itself, given these rows."""
        count, memory, own = len(self.keys), self.structure.memory, np.arange(len(targets))
        spans = [(np.arange(count), *reach(self.keys, targets, memory)), (count + own, own, own + 1)]
        means, sds = np.empty((2, len(targets), self.values.shape[1]))
        for windows in by_pattern(np.append(self.keys, targets), spans, memory):
            rows, (slopes, sd) = (
                windows.targets[:, 0] - count,
                regression(self.structure, self.parameters, windows),
            )
            means[rows], sds[rows] = np.einsum("ld,cld->cd", slopes, self.values[windows.members[:, :-1]]), sd
        return means, sds

    def precision(self) -> Any:
        """In the first draw, as a sparse matrix."""
        entries = []
        for windows, _, weights in self._whiteners():
            rows, columns = windows.targets[:, :, None], windows.members[:, None, :]
            entries.append([each.ravel() for each in np.broadcast_arrays(weights[..., 0], rows, columns)])
        numbers, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        root = scipy.sparse.csr_array((numbers, (rows, columns)))
        return root.T @ root

    def _whiteners(self) -> Iterator[tuple[Windows, slice, Floats]]:
        for windows in chain(self.keys, self.structure.memory):
            for draws, weights in self.structure.whiteners(self.parameters, windows):
                yield windows, draws, weights

    def _whitened(self, windows: Windows, draws: slice, weights: Floats) -> Floats:
        return np.einsum("tld,cld->ctd", weights, self.values[windows.members, draws])


def regression(structure: Structure, parameters: Floats, windows: Windows) -> tuple[Floats, Floats]:
    """Of a lone target on the rest of its window: the slopes, and the sd that is left."""
    weights = np.hstack([own[0] for _, own in structure.whiteners(parameters, windows)])
    return -weights[:-1] / weights[-1], 1 / weights[-1]
