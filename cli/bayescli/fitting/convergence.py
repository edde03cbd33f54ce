"""Rank-normalised split R-hat and effective sample sizes (Vehtari and others 2021), many parameters at once.

Stan's and ArviZ's own take one parameter at a time, which for a model with groups outlasts the sampling.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from bayescli.families.normal_tails import normal_deviates
from bayescli.language.values import Floats
from bayescli.model.fitted import Convergence, Posterior
from bayescli.slicing import line_blocks

_NUMBERS_AT_ONCE = 64_000
_TAIL = 0.05


def convergence_of(posterior: Posterior, threads: int | None = None) -> Convergence:
    parts = [
        block[some].reshape(-1, *posterior.sampler["lp__"].shape)
        for block in posterior.blocks.values()
        for some in line_blocks(len(block), posterior.draws, _NUMBERS_AT_ONCE)
    ]
    with ThreadPoolExecutor(threads) as pool:
        return Convergence(*np.hstack(list(pool.map(measures, parts))))


@np.errstate(all="ignore")
def measures(draws: Floats) -> Floats:
    """R-hat, bulk ESS and tail ESS of draws shaped (parameters, chains, draws). NaN for a constant."""
    half = draws.shape[2] // 2
    halves = np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)
    scores, ordered = _normal_scores(halves)
    last = ordered.shape[1] - 1
    middle = (ordered[:, last // 2] + ordered[:, (last + 1) // 2]) / 2
    folded = _normal_scores(np.abs(halves - middle[:, None, None]))[0]
    tails = [effective_size(halves <= ordered[:, int(last * p), None, None]) for p in (_TAIL, 1 - _TAIL)]
    found = np.array([np.fmax(_rhat(scores), _rhat(folded)), effective_size(scores), np.fmin(*tails)])
    return np.where(ordered[:, 0] < ordered[:, -1], found, np.nan)


def effective_size(draws: np.ndarray) -> Floats:
    """By Geyer's initial monotone sequence, from draws shaped (parameters, chains, draws)."""
    count, chains, length = draws.shape
    means = draws.mean(axis=2, keepdims=True)
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(draws - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariances = np.fft.irfft(power, padded)[:, : max(2, (length - 1) // 2 * 2)] / length
    within = covariances[:, :1] * length / (length - 1)
    correlations = 1 - (within - covariances) / (covariances[:, :1] + means.var(axis=1, ddof=1))
    correlations[:, 0] = 1
    pairs = correlations[:, ::2] + correlations[:, 1::2]
    pairs[:, -1] = 0
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=1).sum(axis=1) - 1
    time += np.maximum(correlations[np.arange(count), 2 * (pairs <= 0).argmax(axis=1)], 0)
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))


def _rhat(draws: Floats) -> Floats:
    between, within = draws.mean(axis=2).var(axis=1, ddof=1), draws.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(between / within + 1 - 1 / draws.shape[2])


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
