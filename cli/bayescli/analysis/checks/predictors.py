"""The columns that an outcome's formulas read as predictors."""

from collections.abc import Iterator

from bayescli.language.nodes import Node
from bayescli.model.model import Model
from bayescli.model.prediction.checks import group_columns


def columns_read(model: Model, of_the_mean: bool = False, with_offsets: bool = True) -> list[str]:
    """Of a lone outcome. The labels of groups are among them."""
    names = (name.name for node in _variables(model, of_the_mean, with_offsets) for name in node.names())
    return [name for name in dict.fromkeys(names) if name in model.table]


def predictor_columns(model: Model, with_offsets: bool = True) -> list[str]:
    """Without groups, and without the outcomes whose residuals are meant to be correlated with its own."""
    whole = model.whole or model
    tied = [] if whole.joint.is_independent else [outcome.name for outcome in whole.outcomes]
    apart = {*group_columns(model), *tied, model.outcome.name}
    return [name for name in columns_read(model, with_offsets=with_offsets) if name not in apart]


def _variables(model: Model, of_the_mean: bool, with_offsets: bool) -> Iterator[Node]:
    for formula in model.nonlinear.values():
        yield from formula.covariates.values()
    for predictor in model.predictors.values():
        if not (of_the_mean and predictor.role == "family"):
            offsets = () if with_offsets else predictor.expansion.offsets
            yield from (node for node in predictor.expansion.variables() if node not in offsets)
