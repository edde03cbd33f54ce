"""A predictor's columns on the coordinates that its priors are on."""

from dataclasses import replace

from bayescli.model.effects import Part, PartDesign
from bayescli.model.predictor import Design, Predictor
from bayescli.model.priors.resolve import Priors


def centred_design(priors: Priors, predictor: Predictor, design: Design) -> Design:
    own = predictor.coefficients
    matrix = design.matrix @ priors.coefficients.to_original[own, own]
    matrix -= priors.coefficients.threshold_shift[own]
    parts = tuple(_centred_part(priors, *pair) for pair in zip(predictor.parts, design.parts, strict=True))
    return replace(design, matrix=matrix, parts=parts)


def _centred_part(priors: Priors, part: Part, design: PartDesign) -> PartDesign:
    to_original = priors.effects[part.effects.number].to_original
    if to_original is None:
        return design
    return replace(design, values=design.values @ to_original[part.columns, part.columns])
