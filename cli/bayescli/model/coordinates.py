"""Rows re-expressed so that the coordinates which the priors are on serve as coefficients."""

from dataclasses import replace

from bayescli.model.effects import Part, PartDesign
from bayescli.model.model import Model
from bayescli.model.predictor import Design, Predictor
from bayescli.model.rows import Rows


def centred_rows(model: Model, rows: Rows) -> Rows:
    designs = {p.key: _centred(model, p, rows.designs[p.key]) for p in model.predictors}
    return Rows(designs, rows.covariates, rows.observed)


def _centred(model: Model, predictor: Predictor, design: Design) -> Design:
    priors, own = model.priors.coefficients, predictor.coefficients
    matrix = design.matrix @ priors.to_original[own, own]
    matrix -= priors.threshold_shift[own]
    parts = tuple(_centred_part(model, *pair) for pair in zip(predictor.parts, design.parts, strict=True))
    return replace(design, matrix=matrix, parts=parts)


def _centred_part(model: Model, part: Part, design: PartDesign) -> PartDesign:
    to_original = model.priors.effects[part.effects.number].to_original
    if to_original is None:
        return design
    return replace(design, values=design.values @ to_original[part.columns, part.columns])
