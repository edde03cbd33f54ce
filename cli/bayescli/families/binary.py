"""Successes and failures with one probability: for binomial outcomes, hurdles and inflation."""

import numpy as np

from bayescli.families.base import StanRows, Values
from bayescli.families.counts import times_log
from bayescli.families.links import LOGIT, InStan
from bayescli.language.values import Floats


def log_chance(name: str, yes: Floats, no: Floats, values: Values) -> Floats:
    """yes * log(p) + no * log(1 - p), where p is the parameter of that name."""
    if not (values.has_formula(name) and (link := values.links[name]).symmetric):
        return times_log(yes, values.log(name)) + times_log(no, values.log1m(name))
    signed, fewer = _sign(yes, no) * values.predictor(name), np.minimum(yes, no)
    total = link.log(signed)
    total *= yes + no if link is LOGIT else np.maximum(yes, no)
    if fewer.any():
        total += fewer * (-signed if link is LOGIT else link.log1m(signed))
    return total


def stan_chance(name: str, yes: Floats, no: Floats, rows: StanRows) -> None:
    if not (name in rows.linear and rows.linear[name].per_row):
        rows.add(rows.log(name), yes=yes)
        rows.add(rows.log1m(name), no=no)
    elif (link := rows.links[name]).symmetric:
        _stan_symmetric(name, yes, no, rows)
    else:
        for side, counts, log in (("yes", yes, link.stan_log), ("no", no, link.stan_log1m)):
            _add_counted(rows, name, side, counts, log)


def _stan_symmetric(name: str, yes: Floats, no: Floats, rows: StanRows) -> None:
    """Each row is turned towards its commoner result, so that one call serves, and cannot overflow."""
    link, linear, sign = rows.links[name], rows.predictor(name), _sign(yes, no)
    fewer = np.minimum(yes, no)
    counts = yes + no if link is LOGIT else np.maximum(yes, no)
    times = {} if (counts == 1).all() else {"trials" if link is LOGIT else "commoner": counts}
    rows.add(link.stan_log1m(rows.data("flip", -sign) * linear), **times)
    if link is LOGIT:
        rows.add(linear, signed_rarer=-sign * fewer)
    elif fewer.any():
        rows.add(link.stan_log(rows.data("flip", -sign) * linear), rarer=fewer)


def _add_counted(rows: StanRows, name: str, side: str, counts: Floats, log: InStan) -> None:
    if counts.any():
        some = rows.where(counts > 0, side)
        some.add(
            log(some.predictor(name)),
            **({} if np.isin(counts, (0, 1)).all() else {"count": counts[counts > 0]}),
        )


def _sign(yes: Floats, no: Floats) -> Floats:
    return np.copysign(1, yes - no)
