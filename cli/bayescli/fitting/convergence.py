"""Rank-normalised split R-hat and effective sample sizes (Vehtari and others 2021), many parameters at once.

Stan's and ArviZ's own take one parameter at a time, which for a model with groups outlasts the sampling.
"""

from functools import lru_cache

import numpy as np

from bayescli.families.normal_tails import normal_deviates
from bayescli.language.values import Floats, Mask
from bayescli.model.fitted import Convergence, Posterior
from bayescli.model.large_blocks import release
from bayescli.slicing import line_blocks, on_threads

_NUMBERS_AT_ONCE = 2**18
_TAIL = 0.05
# Ranks are not rounded if this share of the draws would tie.
_LONG_TIE = 1 / 500
# Most sequences end within a few lags, which cost less one by one than a Fourier transform does.
_LAGS_IN_TURN = (6, 14, 32)


def convergence_of(posterior: Posterior, threads: int | None = None) -> Convergence:
    def of_part(part: Floats) -> Floats:
        found = measures(part.reshape(-1, *posterior.sampler["lp__"].shape))
        release(part)
        return found

    parts = [
        block[some]
        for block in posterior.blocks.values()
        for some in line_blocks(len(block), posterior.draws, _NUMBERS_AT_ONCE)
    ]
    return Convergence(*np.hstack(list(on_threads(of_part, parts, threads))))


@np.errstate(all="ignore")
def measures(draws: Floats) -> Floats:
    """R-hat, bulk ESS and tail ESS of draws shaped (parameters, chains, draws). NaN for a constant."""
    count, chains, length = draws.shape
    half = length // 2
    kept = np.delete(draws, half, axis=2) if length % 2 else draws
    halves = kept.reshape(count, 2 * chains, half)
    found, tied = _by_rounded_ranks(halves)
    if tied.any():
        found[:, tied] = _by_exact_ranks(halves[tied].astype(float))
    return found


def _by_exact_ranks(halves: Floats) -> Floats:
    scores, ordered = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - _median(ordered)[:, None, None]))[0]
    return np.where(ordered[:, 0] < ordered[:, -1], _measures(halves, ordered, scores, folded), np.nan)


def _by_rounded_ranks(halves: Floats) -> tuple[Floats, Mask]:
    """Also the parameters that this does not suit, because too many of their draws round to one step.

    With 4,000 draws their range is cut into a million steps. A draw's step and its place then make one 32-bit
    number, and to sort those takes a fifth of the time that `argsort` does.
    """
    flat = halves.reshape(len(halves), -1)
    place_bits, low = (flat.shape[1] - 1).bit_length(), flat.min(axis=1, keepdims=True)
    spread = flat - low
    spread *= (2 ** min(22, 31 - place_bits) - 1) / (flat.max(axis=1, keepdims=True) - low)
    steps = spread.astype(np.int32)
    scores, ordered = _step_scores(steps, place_bits)
    folded = _step_scores(np.abs(steps - _median(ordered).astype(np.int32)[:, None]), place_bits)[0]
    spaced = ordered[:, :: max(1, int(_LONG_TIE * flat.shape[1]))]
    tied = (spaced[:, 1:] == spaced[:, :-1]).any(axis=1) | ~np.isfinite(spread[:, 0])
    if tied.all():
        return np.empty((3, len(flat))), tied
    steps, scores, folded = (each.reshape(halves.shape) for each in (steps, scores, folded))
    return _measures(steps, ordered, scores, folded), tied


def _step_scores(steps: np.ndarray, place_bits: int) -> tuple[Floats, np.ndarray]:
    """Also each parameter's steps in order. Equal ones are ranked by their places."""
    count, draws = steps.shape
    keys = steps << place_bits
    keys |= np.arange(draws, dtype=np.int32)
    keys.sort(axis=1)
    places = keys & (2**place_bits - 1)
    places += draws * np.arange(count, dtype=np.int32)[:, None]
    scores = np.empty(steps.shape, np.float32)
    in_order = np.tile(_half_rank_scores(draws)[::2].astype(np.float32), count)
    scores.ravel()[places.ravel().astype(np.intp)] = in_order
    keys >>= place_bits
    return scores, keys


def _median(ordered: np.ndarray) -> Floats:
    last = ordered.shape[1] - 1
    return (ordered[:, last // 2] + ordered[:, (last + 1) // 2]) / 2


def _measures(halves: np.ndarray, ordered: np.ndarray, scores: Floats, folded: Floats) -> Floats:
    ends = (ordered[:, int((ordered.shape[1] - 1) * p), None, None] for p in (_TAIL, 1 - _TAIL))
    tails = [effective_size((halves <= end).astype(scores.dtype)) for end in ends]
    return np.array([np.fmax(_rhat(scores), _rhat(folded)), effective_size(scores), np.fmin(*tails)])


def effective_size(draws: Floats) -> Floats:
    """By Geyer's initial monotone sequence, from draws shaped (parameters, chains, draws)."""
    count, chains, length = draws.shape
    means = draws @ np.ones(length, draws.dtype) / length
    between = means.var(axis=1, ddof=1, dtype=float)[:, None]
    # With zeros after each chain, one product at a lag covers all the chains.
    centred = np.zeros((count, chains, length + _LAGS_IN_TURN[-1]), draws.dtype)
    np.subtract(draws, means[:, :, None], out=centred[:, :, :length])
    most = max(2, (length - 1) // 2 * 2)
    times, left = np.empty(count), np.arange(count)
    sums: Floats = np.empty((count, 0))
    for lags in (*(each for each in _LAGS_IN_TURN if each < most), most):
        sums = _lagged_sums(centred, sums, lags) if lags < most else _every_lagged_sum(centred, most)
        covariances = sums / (chains * length)
        within = covariances[:, :1] * length / (length - 1)
        correlations = 1 - (within - covariances) / (covariances[:, :1] + between[left])
        correlations[:, 0] = 1
        pairs = correlations[:, ::2] + correlations[:, 1::2]
        if lags == most:
            pairs[:, -1] = 0
        last = correlations[np.arange(len(left)), 2 * (pairs <= 0).argmax(axis=1)]
        times[left] = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=1).sum(axis=1) - 1
        times[left] += np.maximum(last, 0)
        if not (goes_on := (pairs > 0).all(axis=1)).any():
            break
        left, centred, sums = left[goes_on], centred[goes_on], sums[goes_on]
    return chains * length / np.maximum(times, 1 / np.log10(chains * length))


def _lagged_sums(centred: Floats, known: Floats, lags: int) -> Floats:
    """The sums of products over all chains at each lag below `lags`, of which the first are `known`."""
    flat = centred.reshape(len(centred), -1)
    more = [np.vecdot(flat[:, n:], flat[:, : flat.shape[1] - n]) for n in range(known.shape[1], lags)]
    return np.column_stack([known, *more])


def _every_lagged_sum(centred: Floats, lags: int) -> Floats:
    padded = 1 << (2 * (centred.shape[2] - _LAGS_IN_TURN[-1]) - 1).bit_length()
    spectrum = np.fft.rfft(centred.astype(float), padded)
    return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=1), padded)[:, :lags]


def _rhat(scores: Floats) -> Floats:
    length = scores.shape[2]
    means = (scores @ np.ones(length, scores.dtype)).astype(float) / length
    within = np.maximum(np.vecdot(scores, scores) - length * means**2, 0).mean(axis=1) / (length - 1)
    return np.sqrt(means.var(axis=1, ddof=1) / within + 1 - 1 / length)


def _normal_scores(draws: Floats) -> tuple[Floats, Floats]:
    """Also each parameter's draws in order. Equal draws share their mean rank."""
    flat = draws.reshape(len(draws), -1)
    order = (np.argsort(flat, axis=1) + flat.shape[1] * np.arange(len(flat))[:, None]).ravel()
    ordered = flat.ravel()[order]
    begins = np.append(True, ordered[1:] != ordered[:-1])
    begins[:: flat.shape[1]] = True
    firsts = np.flatnonzero(begins)
    lengths = np.diff(firsts, append=len(ordered))
    scores = np.empty_like(ordered)
    scores[order] = np.repeat(
        _half_rank_scores(flat.shape[1])[2 * (firsts % flat.shape[1]) + lengths - 1], lengths
    )
    return scores.reshape(draws.shape), ordered.reshape(flat.shape)


@lru_cache(maxsize=2)
def _half_rank_scores(count: int) -> Floats:
    shares = (np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)
    return normal_deviates(shares)
