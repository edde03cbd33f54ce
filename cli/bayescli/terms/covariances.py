"""A matrix checked as a covariance or as a map of neighbours, and the covariance that a map implies."""

from dataclasses import replace

import numpy as np
import scipy

from bayescli.dataset.matrices import Matrix
from bayescli.errors import UserError
from bayescli.language.values import Floats

# As shares of the sds' product. Rounded in a file, a singular matrix may seem slightly indefinite.
_ASYMMETRY, _INDEFINITE = 1e-4, 2e-3


def typical_variance(variances: Floats) -> float:
    """Their geometric mean, after Sørbye and Rue (2014)."""
    return float(np.exp(np.log(variances).mean()))


def as_covariance(given: Matrix) -> Matrix:
    matrix = given.mirrored().sorted()
    values, diagonal = matrix.values, np.diag(matrix.values)

    def refusal(reason: str, remedy: str) -> UserError:
        return UserError(matrix.place, f"{matrix.name} is not a covariance matrix: {reason}", remedy)

    if not (diagonal > 0).any() and (values > 0).any():
        remedy = "Turn distances into covariances, as with exp(-distance / range). For neighbours, use car()."
        raise refusal("its diagonal is 0 or blank, as for distances or neighbours", remedy)
    if (blank := np.isnan(values)).any():
        one, other = (matrix.labels[n] for n in matrix.first(blank))
        raise refusal(f'it has no value for "{one}" and "{other}"', "Write 0 for groups that are unrelated.")
    for place in np.flatnonzero(diagonal <= 0).tolist():
        raise refusal(f"it has {matrix.cell(place, place)}", "The diagonal holds variances, above 0.")
    scaled = values / np.sqrt(np.outer(diagonal, diagonal))
    if (unequal := np.abs(scaled - scaled.T) > _ASYMMETRY).any():
        row, column = matrix.first(unequal)
        reason = f"it is not symmetric, with {matrix.cell(row, column)} but {matrix.cell(column, row)}"
        raise refusal(reason, "Make them equal. If only one triangle is meant, leave the other blank.")
    if (least := np.linalg.eigvalsh(scaled)[0]) < -_INDEFINITE:
        reason = f"it is not positive semi-definite (as correlations, it has the eigenvalue {least:.3g})"
        raise refusal(reason, "Check that it holds covariances or correlations, saved with enough digits.")
    return replace(matrix, values=(values + values.T) / 2)


def as_neighbours(given: Matrix) -> Matrix:
    """Of 0 and 1. It may be given as one triangle, or with each row divided by its sum."""
    values = np.nan_to_num(given.mirrored().values)
    if not (np.tril(values).any() and np.triu(values).any()):
        values = values + values.T
    matrix = replace(given, values=values).sorted()
    values, linked = matrix.values, matrix.values != 0

    def refusal(reason: str, remedy: str) -> UserError:
        return UserError(matrix.place, f"{matrix.name} is not a matrix of neighbours: {reason}", remedy)

    for place in np.flatnonzero(np.diag(linked)).tolist():
        remedy = "Put 0 on the diagonal. Among pairs, an island has a row whose second cell is empty."
        raise refusal(f'"{matrix.labels[place]}" is its own neighbour', remedy)
    are_shares = np.allclose(values * linked.sum(axis=1, keepdims=True), linked, atol=0.02)
    if (other := linked & (values != 1)).any() and not are_shares:
        raise refusal(f"it has {matrix.cell(*matrix.first(other))}", "Write 1 for neighbours, and else 0.")
    if (one_way := linked & ~linked.T).any():
        row, column = matrix.first(one_way)
        reason = f"it is not symmetric, with {matrix.cell(row, column)} but {matrix.cell(column, row)}"
        raise refusal(reason, "Make each area a neighbour of its neighbours.")
    if not linked.any():
        raise refusal("no two areas are neighbours", "For unrelated areas, write (1 | area).")
    return replace(matrix, values=linked.astype(float))


def spatial_covariance(neighbours: Floats) -> tuple[Floats, float]:
    """Of an intrinsic autoregression, with each connected part summing to 0 and of typical variance 1.

    An island is independent with variance 1 (Freni-Sterrantino, Ventrucci and Rue 2018). Also gives the
    typical variance that the largest part had before it was scaled.
    """
    count, part_of = scipy.sparse.csgraph.connected_components(scipy.sparse.csr_array(neighbours))
    covariance, found = np.eye(len(neighbours)), []
    for areas in (np.flatnonzero(part_of == part) for part in range(count)):
        if len(areas) > 1:
            own, level = neighbours[np.ix_(areas, areas)], 1 / len(areas)
            inverse = np.linalg.inv(np.diag(own.sum(axis=1)) - own + level) - level
            found.append((len(areas), typical := typical_variance(np.diag(inverse))))
            covariance[np.ix_(areas, areas)] = inverse / typical
    return covariance, max(found)[1]
