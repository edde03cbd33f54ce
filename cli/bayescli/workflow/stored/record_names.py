"""The format of a saved fit's records: the only classes that a file can name, and where each is now.

The names on the left are in users' files, and never change. When a class moves or is renamed, change its
place on the right. When a field is renamed, add it to `RENAMED_FIELDS`. A new field needs a default under
which earlier fits mean what they did. A family of the catalog is stored as "family" and its name.
"""

import importlib
from functools import cache

from bayescli.families.base import Family
from bayescli.families.catalog import family_class, family_names

CLASSES = {
    "Located": "errors.Located",
    "Place": "errors.Place",
    "OutcomeSpec": "spec.records.OutcomeSpec",
    "QuestionSpec": "spec.records.QuestionSpec",
    "PlotSpec": "spec.records.PlotSpec",
    "Report": "spec.records.Report",
    "Sampling": "spec.records.Sampling",
    "Checks": "spec.records.Checks",
    "DatasetSpec": "spec.tables.DatasetSpec",
    "Join": "spec.tables.Join",
    "Longer": "spec.tables.Longer",
    "Missing": "spec.tables.Missing",
    "NewdataSpec": "spec.tables.NewdataSpec",
    "Range": "spec.tables.Range",
    "Source": "spec.tables.Source",
    "Derivation": "dataset.derivations.Derivation",
    "Lag": "dataset.lags.Lag",
    "Distribution": "dataset.outline.Distribution",
    "Ranges": "dataset.outline.Ranges",
    "Bar": "language.formula.Bar",
    "Expansion": "language.formula.Expansion",
    "Binary": "language.nodes.Binary",
    "Call": "language.nodes.Call",
    "Constant": "language.nodes.Constant",
    "Member": "language.nodes.Member",
    "Name": "language.nodes.Name",
    "Parenthesised": "language.nodes.Parenthesised",
    "Sum": "language.nodes.Sum",
    "Unary": "language.nodes.Unary",
    "Structure": "language.structures.Structure",
    "TimeStep": "language.time_steps.TimeStep",
    "Value": "language.values.Value",
    "BaselineHazard": "families.baseline_hazard.BaselineHazard",
    "Mixture": "families.mixture.family.Mixture",
    "Order": "families.mixture.order.Order",
    "Shares": "families.mixture.shares.Shares",
    "Support": "families.support.Support",
    "Thresholds": "families.thresholds.Thresholds",
    "WithoutZero": "families.zero_mixture.WithoutZero",
    "Attempt": "model.fitted.Attempt",
    "Convergence": "model.fitted.Convergence",
    "Problem": "model.fitted.Problem",
    "JointLikelihood": "model.joint.base.JointLikelihood",
    "Compositions": "model.joint.composition.Compositions",
    "Part": "model.joint.composition._Part",
    "CorrelatedResiduals": "model.joint.rescor.CorrelatedResiduals",
    "RowsWithGaps": "model.likelihoods.gaps.RowsWithGaps",
    "IndependentRows": "model.likelihoods.independent.IndependentRows",
    "SeriesResiduals": "model.likelihoods.series.SeriesResiduals",
    "Learned": "model.model.Learned",
    "Nonlinear": "model.nonlinear.Nonlinear",
    "Column": "model.outcome.columns.Column",
    "Outcome": "model.outcome.outcome.Outcome",
    "LeftSide": "model.outcome.syntax.LeftSide",
    "Step": "model.outcome.transform.Step",
    "Transform": "model.outcome.transform.Transform",
    "GaussianBlock": "parameters.blocks.GaussianBlock",
    "ParameterBlock": "parameters.blocks.ParameterBlock",
    "Namespace": "parameters.namespace.Namespace",
    "Prior": "parameters.prior.Prior",
    "Predictor": "terms.base.Predictor",
    "By": "terms.by.By",
    "Areas": "terms.catalog.areas.Areas",
    "MixedEffects": "terms.catalog.areas.MixedEffects",
    "Coefficients": "terms.catalog.coefficients.Coefficients",
    "Fourier": "terms.catalog.fourier.Fourier",
    "Groups": "terms.catalog.groups.Groups",
    "Categorical": "terms.catalog.labels.Categorical",
    "LatentTerm": "terms.catalog.latent.LatentTerm",
    "Uncertain": "terms.catalog.latent.Uncertain",
    "LatentSeries": "terms.catalog.latent_series.LatentSeries",
    "SeriesBlock": "terms.catalog.latent_series._SeriesBlock",
    "Memberships": "terms.catalog.memberships.Memberships",
    "Monotonic": "terms.catalog.monotonic.Monotonic",
    "MonotonicTerm": "terms.catalog.monotonic.MonotonicTerm",
    "Offset": "terms.catalog.offset.Offset",
    "Polynomial": "terms.catalog.polynomial.Polynomial",
    "Recurrence": "terms.catalog.polynomial.Recurrence",
    "ProcessTerm": "terms.catalog.process.ProcessTerm",
    "Weights": "terms.catalog.process.Weights",
    "MatrixGrouping": "terms.catalog.related.MatrixGrouping",
    "Related": "terms.catalog.related.Related",
    "RotatedEffects": "terms.catalog.related.RotatedEffects",
    "ByGroup": "terms.catalog.related._ByGroup",
    "SmoothTerm": "terms.catalog.smooth.SmoothTerm",
    "Spline": "terms.catalog.splines.Spline",
    "Stratum": "terms.catalog.strata.Stratum",
    "CoefficientBlock": "terms.coefficient_priors.CoefficientBlock",
    "Encoding": "terms.encoding.Encoding",
    "FixedEffect": "terms.fixed_effects.FixedEffect",
    "Grouping": "terms.grouping.Grouping",
    "LatentValues": "terms.latent_values.LatentValues",
    "Measured": "terms.latent_values.Measured",
    "Kernel": "terms.processes.kernels.Kernel",
    "Process": "terms.processes.process.Process",
    "Waves": "terms.processes.waves.Waves",
    "Autoregression": "terms.series.autoregression.Autoregression",
    "Unstructured": "terms.series.unstructured.Unstructured",
    "Cycle": "terms.smooth_bases.Cycle",
    "Tensor": "terms.smooth_bases.Tensor",
    "ThinPlate": "terms.smooth_bases.ThinPlate",
    "Smooth": "terms.smooths.Smooth",
    "Varying": "terms.varying.Varying",
    "Sampled": "workflow.stored.standalone.Sampled",
    "Standalone": "workflow.stored.standalone.Standalone",
    "StoredDataset": "workflow.stored.standalone.StoredDataset",
    "StoredSpec": "workflow.stored.standalone.StoredSpec",
}

# By record: a field's name in files, and its name now.
RENAMED_FIELDS: dict[str, dict[str, str]] = {}

# Arrays with an entry for each of some rows, which only fitting reads. They are stored empty.
WITHHELD = {"LatentValues": ("stand_ins",), "Measured": ("stand_ins", "errors", "exact")}

_FAMILY = "family "
_NAMES = {f"bayescli.{place}": name for name, place in CLASSES.items()}


@cache
def name_of(kind: type) -> str:
    if name := _NAMES.get(f"{kind.__module__}.{kind.__name__}"):
        return name
    if issubclass(kind, Family) and family_class(own := kind.__module__.rpartition(".")[2]) is kind:
        return _FAMILY + own
    raise TypeError(f"{kind.__module__}.{kind.__name__} needs a line in {__name__}")


@cache
def class_named(name: str) -> type:
    if name.startswith(_FAMILY) and name.removeprefix(_FAMILY) in family_names():
        return family_class(name.removeprefix(_FAMILY))
    module, _, own = CLASSES[name].rpartition(".")
    return getattr(importlib.import_module(f"bayescli.{module}"), own)
