"""The density of correlated residuals (rescor) in Stan: as it is fitted, and as it is exported."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayescli.families.base import StanRows
from bayescli.families.location import stan_standardised, stan_with_known_error
from bayescli.families.stan_distribution import stan_vector
from bayescli.language.stan import Code, apply
from bayescli.language.values import Indices
from bayescli.model.joint.base import merged, stan_rows
from bayescli.model.joint.residuals import outcome_patterns
from bayescli.model.likelihoods.base import StanPredictors
from bayescli.model.likelihoods.exported import Exported, Exporting, log_jacobian
from bayescli.model.likelihoods.least_squares import is_sum_of_squares, sufficient_rows
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.rows import Rows
from bayescli.stan.builder import CodeBuilder
from bayescli.stan.fragment import Fragment
from bayescli.stan.readable import for_each_row

ROOT = "L_rescor"  # the Cholesky factor of the correlations


def stan_correlated(
    outcomes: Sequence[Outcome], rows: Rows, predictors: StanPredictors, quick: bool, safe: bool
) -> list[Fragment]:
    builder, count, weights = CodeBuilder(safe), len(outcomes), rows.row_weights
    # Rotated rows no longer say how many they stand for.
    counts = [weights @ ~seen.gaps for seen in rows.outcomes]
    totals = {present.tobytes(): weights @ chosen for chosen, present in outcome_patterns(rows.outcomes)}
    if quick:
        is_whole = not any(seen.gaps.any() for seen in rows.outcomes)
        rows = (is_whole and is_sum_of_squares(outcomes, rows) and sufficient_rows(rows)) or merged(rows)
    fragments, linear = predictors(rows, "")
    builder.statements.append(f"matrix[N, {count}] residuals;")
    for place, (outcome, seen) in enumerate(zip(outcomes, rows.outcomes, strict=True)):
        own = stan_with_known_error(stan_rows(builder, outcome, seen, linear))
        residual = stan_standardised(own.data(outcome.key("y"), own.y), own)
        builder.statements.append(f"residuals[:, {place + 1}] = {residual};")
        if (log_sigma := own.log("sigma")).per_row:
            own.add(-log_sigma, is_seen=1.0 * ~seen.gaps)
        else:
            builder.add(-builder.declare("real", "observations", float(counts[place])) * log_sigma)
    for chosen, present in outcome_patterns(rows.outcomes):
        cases = builder.declare("real", "observations", float(totals[present.tobytes()]))
        _add_density(outcomes, own.where(chosen, "pattern"), present, cases)
    heading = f"{', '.join(outcome.name for outcome in outcomes)} ~ multivariate {outcomes[0].family.name}"
    return [*fragments, builder.fragment(heading)]


def _add_density(outcomes: Sequence[Outcome], rows: StanRows, present: Indices, cases: Code) -> None:
    """Of the residuals of some outcomes, in rows that count as `cases`."""
    count, root, residuals = len(present), Code(ROOT), "residuals"
    has_nu = "nu" in outcomes[0].links
    if rows.label:
        residuals += f"[{rows.integers('index', rows.positions + 1)}]"
    if count < len(outcomes):
        picks = rows.builder.declare(
            f"matrix[{len(outcomes)}, {count}]", "picks", np.eye(len(outcomes))[:, present]
        )
        own = Code(f"cholesky_decompose(tcrossprod({picks}' * {ROOT}))")
        root, residuals = (
            rows.builder.define(f"matrix[{count}, {count}]", "root", own),
            f"{residuals} * {picks}",
        )
    rows.builder.add(-cases * Code(f"sum(log(diagonal({root})))"))
    whitened = f"{residuals} * mdivide_left_tri_low({root}, diag_matrix(rep_vector(1, {count})))'"
    if not has_nu and rows.weights is None:
        rows.builder.add(Code(f"-0.5 * dot_self(to_vector({whitened}))"))
        return
    squares = Code(f"square({whitened}) * rep_vector(1, {count})", per_row=True)
    squares, nu = rows.local("distances", squares), Code("nu")
    if has_nu:
        rows.builder.add(-cases * (apply("lbeta", nu / 2, count / 2) + count / 2 * apply("log", nu)))
        rows.add(apply("log", 1 + squares / nu), -(nu + count) / 2)
    else:
        rows.add(squares, Code("-0.5"))


def exported_correlated(
    outcomes: Sequence[Outcome], observed: Sequence[Observed], export: Exporting
) -> Exported:
    count, data, has_nu = len(outcomes), export.data, "nu" in outcomes[0].links
    values, seen = (np.column_stack(x) for x in zip(*((o.modelled, ~o.gaps) for o in observed), strict=True))
    label = "columns: " + ", ".join(outcome.left.response.text for outcome in outcomes)
    y = Code(data.declare(f"array[N] vector[{count}]", "y", values, label) + "[n]")
    each = list(map(export.inputs, outcomes, observed))
    mu, sigma = (stan_vector([inputs[name] for inputs in each]) for name in ("mu", "sigma"))
    name, nu = ("multi_student_t", [Code("nu")]) if has_nu else ("multi_normal", [])
    root = apply("diag_pre_multiply", sigma, Code(ROOT))
    distribution = each[0].named(f"{name}_cholesky", "+" * len(nu) + "v-", *nu, mu, root)
    distribution = replace(distribution, valid=(*distribution.valid, f"is_positive(prod({sigma}))"))
    if has_nu:
        noise = apply("multi_normal_cholesky_rng", Code(f"zeros_vector({count})"), root)
        distribution = replace(distribution, draw=mu + noise * Code("sqrt(nu / chi_square_rng(nu))"))
    density = distribution.log_density(y)
    if not seen.all():
        label = "the outcomes that each row has come first. For its others, y holds stand-ins"
        data.declare(f"array[N, {count}] int", "present", np.argsort(~seen, axis=1, kind="stable") + 1, label)
        data.column("count_present", seen.sum(axis=1), "how many it has", whole=True)
        own = "present[n, 1:count_present[n]]"
        covariance = Code(f"tcrossprod({root}[{own}])")
        part = each[0].named(name, "-" * (len(nu) + 2), *nu, Code(f"({mu})[{own}]"), covariance)
        density = part.log_density(Code(f"{y}[{own}]"))
    model, scores = export.rows(outcomes[0], observed[0], [[("", density)]], seen.sum(axis=1) > 0)
    skips = not (seen.all() and observed[0].row_weights.all())
    draws = [f"array[N] vector[{count}] y_rep;", *for_each_row(export.draw("y_rep", distribution, skips))]
    return Exported(model, scores, draws, np.sum(list(map(log_jacobian, outcomes, observed)), axis=0))
