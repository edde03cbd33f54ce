"""The rows of a series that a table gives, joined to the fitted ones for its empty rows to rest on."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayescli.dataset.table import Cases
from bayescli.errors import UserError
from bayescli.language.values import Indices, Mask
from bayescli.model.likelihoods.base import Informed
from bayescli.model.outcome import Observed
from bayescli.terms.series.structure import Structure
from bayescli.terms.series.windows import keys_of, places_of, series_of


def keys_in(observed: Observed) -> Indices:
    return keys_of(observed.known["series"], observed.known["place"])


def with_keys(observed: Observed, keys: Indices) -> Observed:
    own = {"series": series_of(keys).astype(float), "place": places_of(keys).astype(float)}
    return replace(observed, known={**observed.known, **own})


def telling_rows(
    structure: Structure, reported: Observed, alone: Mask, kinds: Callable[[], Indices], cases: Cases
) -> Indices:
    """The cases that have an outcome and share a series with one that has none; one for each time."""
    keys, is_empty = keys_in(reported), np.isnan(reported.y)
    series = series_of(keys)
    rows = np.flatnonzero(~is_empty & ~alone & np.isin(series, series[is_empty & ~alone]))
    times, first, own = np.unique(keys[rows], return_index=True, return_inverse=True)
    clashes = is_empty & np.isin(keys, times)
    if len(times) < len(rows):
        kind = kinds()[rows]
        clashes[rows] = kind != kind[first][own]
    if clashes.any():
        where = cases.table.name_rows(keys == keys[clashes][0])
        problem = (
            f"{cases.table.name} gives an outcome at a {structure.time.text} that its series has more than "
            f"once ({where}), so it is unclear what the empty rows follow from"
        )
        raise UserError(cases.place, problem, "Give each alternative a series or a table of its own.")
    return rows[first]


def joined(fitted: Observed, reported: Observed, rows: Indices) -> Informed:
    """The cases with an outcome stay in their series, so these `rows` tell them nothing.

    The empty ones move to one of two copies of it. The first has the fitted rows too, but for any that the
    table gives anew. The second is for empty cases at fitted times, which must not repeat the fitted outcome.
    """
    old, keys = keys_in(fitted), keys_in(reported)
    told, start = np.unique(series_of(keys[rows])), series_of(np.append(old, keys)).max() + 1

    def moved(own: Indices, copy: int | Mask) -> Indices:
        return keys_of(start + 2 * np.searchsorted(told, series_of(own)) + copy, places_of(own))

    kept = np.flatnonzero(np.isin(series_of(old), told) & ~np.isin(old, keys[rows]))
    sources = np.concatenate([np.arange(len(old)), kept, *[len(old) + rows] * 2])
    known = Observed(np.append(fitted.y, reported.y), np.append(fitted.modelled, reported.modelled))
    places = np.concatenate([old, moved(old[kept], 0), moved(keys[rows], 0), moved(keys[rows], 1)])
    is_told = np.isnan(reported.y) & np.isin(series_of(keys), told)
    asked = with_keys(reported, np.where(is_told, moved(keys, np.isin(keys, old)), keys))
    return Informed(with_keys(known.take(sources), places), sources, asked)
