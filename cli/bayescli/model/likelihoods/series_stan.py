"""The density of correlated residuals in Stan. All windows with one pattern are whitened in one product."""

from collections.abc import Mapping

import numpy as np

from bayescli.families.base import StanRows
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats, Indices
from bayescli.model.likelihoods.exported import Exported, Exporting, log_jacobian
from bayescli.model.outcome import Observed, Outcome
from bayescli.stan.builder import CodeBuilder
from bayescli.stan.fragment import Fragment
from bayescli.terms.series.structure import Structure
from bayescli.terms.series.windows import Windows, chain, series_of

_WINDOW = "each row, then the earlier ones that bear on it, latest first, and then itself to fill the space"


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


def exported_series(
    outcome: Outcome, structure: Structure, keys: Indices, observed: Observed, export: Exporting
) -> Exported:
    """The rows stay in their order, and each lists the earlier ones that bear on it."""
    data, inputs, key = export.data, export.inputs(outcome, observed, one_row=False), outcome.key
    y, order = export.outcome(outcome, observed), np.argsort(keys)
    every, builder = chain(keys[order], structure.memory), CodeBuilder(suffix=outcome.namespace.suffix)
    covariances, matrices = structure.stan_covariances(builder, [windows.places for windows in every])
    sizes = [len(windows.places) for windows in every]
    count, width = len(sizes), max(sizes)
    window, (pattern, reach) = np.tile(np.arange(len(keys)), (width, 1)).T, np.zeros((2, len(keys)), np.intp)
    for number, windows in enumerate(every):
        for last in range(windows.given, len(windows.places)):
            rows = order[windows.members[:, last::-1]]
            window[rows[:, 0], : last + 1], pattern[rows[:, 0]], reach[rows[:, 0]] = rows, number, last + 1
    pairs = np.array([np.pad(each, (0, width - len(each))) for each in matrices])
    arrays = {
        "window": (f"N, {width}", window + 1, f"for {structure.call.text}, {_WINDOW}"),
        "reach": ("N", reach, "how many rows each window has"),
        "pattern": ("N", pattern + 1, "which pattern of times it has"),
        "pattern_sizes": (str(count), sizes, "how many times each pattern has"),
        "pattern_pairs": (f"{count}, {width}, {width}", pairs + 1, "places among the covariances"),
        "in_order": ("N", order + 1, "the rows, by series and then by time"),
    }  # fmt: skip
    for name, (size, values, label) in arrays.items():
        data.declare(f"array[{size}] int", key(name), values, label)
    for name, kind in builder.types.items():
        data.declare(kind, name, builder.data[name], "the steps from each lag that is needed to the next")
    data.define("distributions/series")
    own = ", ".join(map(key, ("pattern_pairs", "pattern_sizes", "pattern", "reach")))
    weights = f"matrix[N, {width}] {key('window_weights')} = innovation_weights({covariances}, {own});"
    name, given = "series_normal", [inputs["mu"], inputs["sigma"]]
    arguments = [x.text if x.per_row else f"rep_vector({x}, N)" for x in given]
    if "nu" in outcome.links:
        series = inputs.column(
            "series", np.unique(series_of(keys), return_inverse=True)[1] + 1, "each row's series", whole=True
        )
        name, arguments = "series_student_t", [inputs["nu"].text, series.text, *arguments]
    listed = ", ".join([*arguments, key("window_weights"), key("window")])
    return Exported(
        [f"{y} ~ {name}({listed});"],
        [f"log_lik += {name}_log_lik({y}, {listed});"],
        [f"vector[N] {key('y_rep')} = {name}_rng({listed}, {key('in_order')});"],
        log_jacobian(outcome, observed),
        (*builder.statements, weights),
    )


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
