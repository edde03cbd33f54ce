"""A spec, read and checked for shape. Text keeps its place, so that later errors can name the line."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Literal

from bayescli.errors import NOWHERE, Located, Place
from bayescli.immutable import immutable
from bayescli.spec.tables import DatasetSpec, NewdataSpec, Source

PlotKind = Literal[
    "histogram", "density", "halfeye", "interval", "bars", "curve", "scatter", "forest", "heatmap", "none"
]
EngineName = Literal["embedded", "cmdstan"]


@immutable
class PriorSpec:
    key: Located
    prior: Located
    lower: float | None = None
    upper: float | None = None


@immutable
class PlotSpec:
    place: Place = NOWHERE
    kind: PlotKind | None = None
    x: Located | None = None
    y: Located | None = None
    color: Located | None = None
    facet: Located | None = None
    lines: int | None = None
    points: bool | None = None
    bins: int | None = None
    split: float | None = None
    scale: Literal["linear", "log"] | None = None
    sort: Literal["ascending", "descending"] | None = None
    limits: tuple[float, float] | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    width: float | None = None
    height: float | None = None
    title: str | None = None
    subtitle: str | None = None


@immutable
class QuestionSpec:
    name: Located
    ask: Located
    quantiles: tuple[float, ...] = ()
    interval: float | None = None
    title: str | None = None
    subtitle: str | None = None
    label: str | None = None
    format: Literal["dollar", "percent"] | None = None
    lead: bool = False
    hide: bool = False
    estimate: Literal["mean", "median"] | None = None
    plot: PlotSpec = PlotSpec()


@immutable
class Sampling:
    """What is left as None is chosen for the model, and made stricter if the diagnostics fail."""

    seed: int = 1
    chains: int = 4
    draws: int = 1000
    warmup: int | None = None
    adapt_delta: float | None = None
    max_treedepth: int | None = None
    engine: EngineName = "embedded"
    method: Literal["nuts"] | None = None

    @property
    def asks_for_nuts(self) -> bool:
        """By name, or by a setting that only NUTS has."""
        return any([self.method, self.warmup, self.adapt_delta, self.max_treedepth, self.engine == "cmdstan"])


@immutable
class Report:
    interval: float = 0.95
    kind: Literal["central", "hdi"] = "central"
    quantiles: tuple[float, ...] = (0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975)
    image: Literal["png", "svg", "pdf"] = "png"
    exponentiate: bool | None = None
    rope: tuple[float, float] | None = None
    summary: str | None = None


@immutable
class Checks:
    time: Located | None = None


@immutable
class OutcomeSpec:
    """The first formula has the outcome, or several in mvbind()."""

    formulas: tuple[Located, ...]
    family: Located | None = None


@immutable
class MatrixSpec:
    """With `pairs`, the file lists neighbours; else it is a square table."""

    source: Source
    pairs: bool = False


@immutable
class Spec:
    """`merged` is the whole spec as plain YAML, with `extends` applied: what is hashed and shown."""

    path: Path
    merged: str
    dataset: DatasetSpec
    outcomes: tuple[OutcomeSpec, ...]
    rescor: bool | None = None
    matrices: Mapping[Located, MatrixSpec] = field(default_factory=dict)
    title: str | None = None
    priors: tuple[PriorSpec, ...] = ()
    newdata: Mapping[str, NewdataSpec] = field(default_factory=dict)
    questions: tuple[QuestionSpec, ...] = ()
    plots: Mapping[str, PlotSpec] = field(default_factory=dict)
    sampling: Sampling = Sampling()
    report: Report = Report()
    checks: Checks = Checks()
    called: str = ""  # a name other than its file's

    @property
    def name(self) -> str:
        return self.called or self.path.stem

    @property
    def formulas(self) -> tuple[Located, ...]:
        return tuple(formula for outcome in self.outcomes for formula in outcome.formulas)
