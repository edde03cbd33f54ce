"""Each predictor's effect, over the data."""

from dataclasses import replace

from bayescli.analysis.effect_curves import effect_curves
from bayescli.analysis.evidence import Evidence
from bayescli.analysis.results import Answer, Results
from bayescli.outputs.plots.answers import answer_sheet, marked_if_prior
from bayescli.outputs.plots.options import MOST_COLOURS, MOST_LANES
from bayescli.outputs.plots.picture import Picture
from bayescli.spec.records import PlotSpec

_BINS = 10
_FEW_CATEGORIES = 4


def effect_pictures(results: Results, evidence: Evidence) -> list[Picture]:
    if len(evidence.model.outcome.categories) > MOST_COLOURS:
        return []
    pictures = []
    for curve in effect_curves(results.spec, results.dataset, results.fits):
        question = replace(curve.question, plot=_plot_for(curve, evidence))
        if "trials" in evidence.model.outcome.family.wrappers:  # the curve is for one trial
            question = replace(question, format="percent")
        sheet = answer_sheet(replace(curve, question=question), evidence)
        if question.subtitle and (question.plot.points or question.plot.bins):
            sheet.notes.append("The data are from all rows, whatever their other predictors.")
        name, title = f"effect-{question.name.text}", marked_if_prior(question.title or "", evidence)
        pictures.append(sheet.picture(name, "effects", title, question.subtitle or ""))
    return pictures


def _plot_for(curve: Answer, evidence: Evidence) -> PlotSpec:
    """The data are left out where they cannot be held against the curve, as when rows differ in exposure."""
    x, model = curve.question.name, evidence.model
    comparable = x.text in evidence.table and not any(p.expansion.offsets for p in model.predictors.values())
    comparable &= not evidence.table.columns.get(x.text, curve.labels[x.text]).missing.all()
    if curve.labels[x.text].is_categorical or curve.rows < 3:
        if curve.rows > MOST_LANES:
            return PlotSpec(kind="interval", y=x)
        return PlotSpec(kind="interval", x=x, points=comparable)
    if curve.categories or evidence.is_binary:
        binned = comparable and len(curve.categories) <= _FEW_CATEGORIES
        return PlotSpec(kind="curve", x=x, bins=_BINS if binned else None)
    return PlotSpec(kind="curve", x=x, points=comparable)
