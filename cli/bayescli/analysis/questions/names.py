"""Names that a user takes from the printed equation, though no parameter has them."""

import re
from collections.abc import Collection, Mapping

from bayescli.analysis.questions.context import QuestionContext
from bayescli.analysis.questions.quantity import RowLayout
from bayescli.errors import UserError, listing, nearest
from bayescli.language.nodes import Call
from bayescli.language.values import Floats
from bayescli.model.lazy import Lazy
from bayescli.model.prediction.scenario import DrawSource


def constants_of(source: DrawSource) -> Mapping[str, Floats]:
    """What has a formula of only an intercept, as in `rate ~ 1`, and so is one number in each draw."""
    model, parameters, keys = source.model, source.posterior.parameters, {}
    for key, predictor in model.predictors.items():
        own, intercept = predictor.expansion, predictor.qualified("Intercept")
        is_constant = not (own.products or own.bars or own.offsets) and intercept in parameters
        if is_constant and predictor.prefix and predictor.role != "mean" and not predictor.patterns:
            keys[intercept.removesuffix("~Intercept")] = key
    # A family may report a parameter otherwise than its formula has it, as a mixture does its shares.
    reported = {each.namespace.qualified(name) for each in model.outcomes for name in each.family.reported()}

    def value(name: str) -> Floats:
        intercept, link = parameters[f"{name}~Intercept"], model.links.get(keys[name])
        return (
            link.inverse(intercept) if link and model.predictors[keys[name]].role == "family" else intercept
        )

    return Lazy([name for name in keys if name not in reported], value)


def advice_on(name: str, context: QuestionContext, earlier: Collection[str], rows: RowLayout) -> str:
    model = context.source.model
    known = [*context.source.posterior.parameters, *constants_of(context.source)]
    if rows.columns and name not in context.tables:
        return nearest(name, rows.labelled_by or rows.columns)
    if name in context.tables:
        return f"It is a table: write expected({name}), predicted({name}) or {name}$column."
    if similar := [each for each in known if each.startswith(f"{name}[")]:
        return f"Did you mean `{similar[0]}`, in backticks?"
    if own := [each for each in known if f"~{each}".count(f"~{name}~")]:
        by_row = f'It differs from row to row: for those of a table t, write parameter(t, "{name}"). '
        is_outcome = name in (outcome.name for outcome in model.outcomes)
        return by_row * (not is_outcome) + f"Its parameters, in backticks, are {listing(own, '`')}."
    if ending := [each for each in known if each.endswith(f"~{name}")]:
        return f"Write its whole name, in backticks: {listing(ending, '`')}."
    if name == "mu":
        return 'It differs from row to row: write expected(t), linear(t) or parameter(t, "mu") of a table t.'
    if (numbered := re.fullmatch(r"b([1-9][0-9]{0,5})", name)) and int(numbered[1]) <= len(model.b.names):
        return f"The coefficient shown as {name} is `{model.b.names[int(numbered[1]) - 1]}`."
    if name in context.dataset.table:
        return f"For the column, name its table too, as in data${name}."
    return nearest(name, [*earlier, *known])


def refuse_term(call: Call, parameters: Collection[str]) -> None:
    """Such as s(x), which has parameters but is not one."""
    pattern = re.compile(rf"(^|[(~:]){re.escape(call.text)}")
    if call.names() and (own := [name for name in parameters if pattern.search(name)]):
        remedy = f"For its effect, use means() or expected(). Its parameters are {listing(own, '`')}."
        raise UserError(call.place, f"{call.text} is a term of the formula, and not one parameter", remedy)
