"""An exported program's variables, read back as the fit has them."""

import re

import numpy as np

from bayescli.model.conditioning import conditioned, given_others, row_log_likelihood


def blocks_of(model, export, variables):
    """`variables` have the draws along their first axis."""

    def draws(name):
        variable, _, index = export.elements[name].partition("[")
        return variables[variable][:, *(int(n) - 1 for n in re.findall(r"\d+", index))]

    count = len(variables[next(iter(export.program.start))])
    return {
        key: np.array(list(map(draws, block.names))).reshape(-1, count) for key, block in model.layout.items()
    }


def values_of(model, blocks):
    return model.each_values(model.inputs_on(model.rows, blocks), blocks)


def scores_of(model, blocks):
    """As LOO takes them, but given any true values: shaped (draws, rows)."""
    values = values_of(model, blocks)
    if not model.independent:
        values = conditioned(given_others(model, np.arange(len(model.rows)), blocks)[0], values)
    scores = row_log_likelihood(model, model.rows.weighted(None).outcomes, values)
    return np.where(model.rows.row_weights > 0, scores, 0)


def replicates_of(model, variables):
    """Each outcome's y_rep, as the model has its outcomes."""
    columns = [
        column
        for name, drawn in variables.items()
        if name.startswith("y_rep")
        for column in np.moveaxis(np.atleast_3d(drawn), -1, 0)
    ]
    each = zip(model.outcomes, model.rows.outcomes, columns, strict=True)
    return [
        outcome.transform.inverse(y - outcome.family.stan_outcome(0 * seen.modelled, seen.known))
        for outcome, seen, y in each
    ]
