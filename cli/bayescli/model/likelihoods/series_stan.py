"""The density of correlated residuals in Stan. All windows with one pattern are whitened in one product."""

from collections.abc import Mapping

import numpy as np

from bayescli.families.base import StanRows
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats, Indices
from bayescli.model.outcome import Outcome
from bayescli.stan.builder import CodeBuilder
from bayescli.stan.fragment import Fragment
from bayescli.terms.series.structure import Structure
from bayescli.terms.series.windows import Windows, chain, series_of


def stan_series(
    outcome: Outcome,
    structure: Structure,
    keys: Indices,
    y: Floats,
    linear: Mapping[str, Code],
    constant: Mapping[str, Code],
) -> Fragment:
    """The rows are in the order of their keys."""
    builder = CodeBuilder(True, outcome.namespace.suffix, size := outcome.key("N"))
    rows = StanRows(builder, y, None, {}, outcome.links, linear, constant)
    residuals = rows.local("residuals", (rows.data("y", y) - rows["mu"]) / rows["sigma"])
    rows.add(-rows.log("sigma"))
    every = chain(keys, structure.memory)
    covariances, matrices = structure.stan_covariances(builder, [windows.places for windows in every])
    builder.comment(
        "Each residual is standardised by the earlier ones that bear on it, a pattern of times at once"
    )
    innovations = [
        _whitened(builder, windows, residuals, covariances, matrix)
        for windows, matrix in zip(every, matrices, strict=True)
    ]
    if "nu" not in constant:
        for own in innovations:
            builder.add(Code(f"-0.5 * dot_self({own})"))
    else:
        standard = builder.define(f"vector[{size}]", "innovations", Code(f"rep_vector(0, {size})"))
        for windows, own in zip(every, innovations, strict=True):
            builder.statements.append(f"{standard}[{_indices(builder, 'targets', windows.targets)}] = {own};")
        _add_student(builder, standard, series_of(keys), constant["nu"])
    return builder.fragment(f"{outcome.text} ~ {outcome.family.name}, with residuals {structure.text()}")


def _whitened(
    builder: CodeBuilder, windows: Windows, residuals: Code, covariances: Code, matrix: Indices
) -> str:
    """Adds the windows' log determinants, and gives their targets' innovations."""
    (count, size), own = windows.members.shape, f"[{windows.given + 1}:{len(matrix)}]" * bool(windows.given)
    entries = f"to_matrix({covariances}[{_indices(builder, 'pairs', matrix)}], {size}, {size})"
    root = builder.define(f"matrix[{size}, {size}]", "window_root", Code(f"cholesky_decompose({entries})"))
    builder.add(Code(f"-{count} * sum(log(diagonal({root}){own}))"))
    values = f"to_matrix({residuals}[{_indices(builder, 'windows', windows.members)}], {size}, {count})"
    if count <= size:
        return f"to_vector(mdivide_left_tri_low({root}, {values}){own})"
    return f"to_vector(mdivide_left_tri_low({root}, diag_matrix(rep_vector(1, {size}))){own} * {values})"


def _add_student(builder: CodeBuilder, standard: Code, series: Indices, nu: Code) -> None:
    starts, counts = np.unique(series, return_index=True, return_counts=True)[1:]
    running = Code(f"append_row(0, cumulative_sum(square({standard})))")
    running = builder.define(f"vector[{len(series) + 1}]", "running_squares", running)
    before, after = (
        _indices(builder, "series_starts", starts),
        _indices(builder, "series_ends", starts + counts),
    )
    lengths = builder.declare(f"vector[{len(counts)}]", "series_lengths", counts.astype(float))
    builder.comment("Each series is multivariate t")
    excess = f"log1p(({running}[{after}] - {running}[{before}]) / {nu})"
    builder.add(Code(f"sum(lgamma(({nu} + {lengths}) / 2)) - 0.5 * dot_product({nu} + {lengths}, {excess})"))
    builder.add(-(len(counts) * apply("lgamma", nu / 2) + len(series) / 2 * apply("log", nu)))


def _indices(builder: CodeBuilder, name: str, places: Indices) -> Code:
    return builder.declare(f"array[{places.size}] int<lower=1>", name, places.ravel() + 1)
