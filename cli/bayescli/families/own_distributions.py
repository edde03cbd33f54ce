"""Stan functions for a distribution that Stan lacks, written from its family's own expressions."""

from collections.abc import Callable, Sequence

import numpy as np

from bayescli.families.base import Family, StanRows
from bayescli.families.stan_distribution import StanDistribution, StanInputs
from bayescli.language.stan import Code
from bayescli.stan.builder import CodeBuilder

Expression = Callable[[Code, StanRows], Code]


def own_distribution(
    family: Family,
    inputs: StanInputs,
    domains: dict[str, str],
    density: Expression,
    draw: Sequence[str],
    about: str,
) -> StanDistribution:
    """`domains` has each parameter's letter, as `StanInputs.named` takes it. `draw` is a function's body."""

    def body(expression: Expression) -> list[str]:
        constant = inputs.as_arguments(list(domains)).constant
        rows = StanRows(builder := CodeBuilder(), np.empty(0), None, {}, {}, {}, constant)
        value = expression(Code("y"), rows)
        return [*builder.statements, f"return {value};"]

    bodies = {
        "lpdf": body(density),
        "lcdf": body(lambda y, rows: family.stan_log_tail(rows, y, False)),
        "lccdf": body(lambda y, rows: family.stan_log_tail(rows, y, True)),
    }
    signature = ", ".join(f"real {name}" for name in domains)
    inputs.data.define(
        "distributions/own", name=family.name, signature=signature, bodies=bodies, draw=draw, about=about
    )
    return inputs.named(
        family.name, "".join(domains.values()), *(inputs[x] for x in domains), vectorised=False
    )
