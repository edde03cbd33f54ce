"""draws.nc: the draws as ArviZ reads them, and all else that a saved fit needs, as numbers and JSON."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import h5py
import numpy as np

from bayescli import __version__
from bayescli.engine_records import Program
from bayescli.language.values import Floats
from bayescli.model.fitted import Attempt, Convergence, Fitted, Posterior, Problem
from bayescli.model.model import Model
from bayescli.outputs.text import printable

FORMAT = 2
_AXES = ("chain", "draw")
_ARVIZ_NAMES = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


@dataclass(frozen=True)
class _Variable:
    """Some `rows` of a block: one parameter, or a column of effects, which has an `axis` of `labels`."""

    name: str
    block: str
    rows: int | slice
    axis: str = ""
    labels: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Provenance:
    """`key` is of all that decides the draws, and `spec` of the part that the user gave.

    `cells` holds, for each imputation that bayescli drew, the values put into each column's gaps.
    """

    key: str
    spec: str
    cells: Sequence[Mapping[str, Floats]]


class NetcdfGroup:
    def __init__(self, file: h5py.File, name: str) -> None:
        self._group = file.create_group(name, track_order=True)
        self.attributes = self._group.attrs

    def add_axis(self, name: str, values: np.ndarray) -> None:
        self._group.create_dataset(name, data=values, track_times=False).make_scale(name)

    def add_labels(self, name: str, labels: Sequence[str]) -> None:
        self.add_axis(name, np.array([printable(label) for label in labels], dtype=h5py.string_dtype()))

    def add_variable(self, name: str, values: np.ndarray, axes: Sequence[str]) -> None:
        is_flag = values.dtype == bool
        stored = values.astype(np.int8) if is_flag else values
        variable = self._group.create_dataset(name, data=stored, track_times=False)
        if is_flag:
            variable.attrs["dtype"] = "bool"  # as xarray marks it
        for dimension, axis in zip(variable.dims, axes, strict=True):
            dimension.attach_scale(self._group[axis])


def draws_file(fits: Sequence[Fitted], provenance: Provenance) -> bytes:
    """Each imputation's chains follow the last one's."""
    image = io.BytesIO()
    with h5py.File(image, "w", track_order=True) as file:
        posterior, statistics = (_group_of_draws(file, name, fits) for name in ("posterior", "sample_stats"))
        variables = list(_variables(fits[0].model))
        for axis, labels in {each.axis: each.labels for each in variables if each.axis}.items():
            posterior.add_labels(axis, labels)
        for each in variables:
            draws = np.concatenate([fit.posterior.blocks[each.block][each.rows].T for fit in fits])
            by_chain = draws.reshape(len(fits) * fits[0].posterior.chains, -1, *draws.shape[1:])
            posterior.add_variable(each.name, by_chain, (*_AXES, each.axis) if each.axis else _AXES)
        for name in sorted(fits[0].posterior.sampler.keys() & _ARVIZ_NAMES.keys()):
            values = np.concatenate([fit.posterior.sampler[name] for fit in fits])
            statistics.add_variable(
                _ARVIZ_NAMES[name], values > 0 if name == "divergent__" else values, _AXES
            )
        _add_saved_fit(NetcdfGroup(file, "saved_fit"), fits, provenance)
    return image.getvalue()


def read_provenance(content: bytes) -> Provenance | None:
    """None if the file has another format."""
    with h5py.File(io.BytesIO(content), "r") as file:
        if (index := _index(file))["format"] != FORMAT:
            return None
        cells = [arrays_of(entry, file["saved_fit/numbers"], "imputed") for entry in index["fits"]]
    return Provenance(index["key"], index["spec"], cells)


def read_fits(content: bytes, models: Sequence[Model]) -> tuple[Fitted, ...]:
    """Formats 1 and 2 hold the draws alike."""
    with h5py.File(io.BytesIO(content), "r") as file:
        index = _index(file)
        numbers, posterior = file["saved_fit/numbers"][:], file["posterior"]
        draws = posterior["chain"].size * posterior["draw"].size // len(models)
        blocks = {k: np.empty((len(models), len(b.names), draws)) for k, b in models[0].layout.items()}
        for each in _variables(models[0]):
            target = blocks[each.block][:, each.rows]
            target[...] = posterior[each.name][:].reshape(len(models), draws, -1).mT.reshape(target.shape)
    return tuple(
        unpacked(model, {name: block[number] for name, block in blocks.items()}, entry, numbers)
        for number, (model, entry) in enumerate(zip(models, index["fits"], strict=True))
    )


def _index(file: h5py.File) -> dict[str, Any]:
    return json.loads(file["saved_fit/index"][:].tobytes())


def _group_of_draws(file: h5py.File, name: str, fits: Sequence[Fitted]) -> NetcdfGroup:
    group, posterior = NetcdfGroup(file, name), fits[0].posterior
    group.add_axis("chain", np.arange(len(fits) * posterior.chains))
    group.add_axis("draw", np.arange(posterior.draws // posterior.chains))
    group.attributes.update(
        inference_library="bayescli", inference_library_version=__version__, imputations=len(fits)
    )
    return group


def _variables(model: Model) -> Iterator[_Variable]:
    """ArviZ shows the variable `Days|Subject` at the label 308 as Days|Subject[308], as we do."""
    taken = set(_AXES)
    grouped = {groups.effects.key("r"): groups for groups in model.groups}
    for key, block in model.layout.items():
        if key not in grouped:
            yield from (_Variable(free_name(name, taken), key, row) for row, name in enumerate(block.names))
            continue
        axis, labels = free_name(grouped[key].grouping.name, taken), grouped[key].grouping.labels
        for number, column in enumerate(grouped[key].column_names()):
            name = free_name(column, taken)
            yield _Variable(name, key, slice(number * len(labels), (number + 1) * len(labels)), axis, labels)


def _add_saved_fit(group: NetcdfGroup, fits: Sequence[Fitted], provenance: Provenance) -> None:
    entries, numbers = packed(fits, provenance.cells)
    index = json.dumps({"format": FORMAT, "key": provenance.key, "spec": provenance.spec, "fits": entries})
    group.add_axis("index", np.frombuffer(index.encode(), np.uint8))
    group.add_axis("numbers", numbers)


def packed(
    fits: Sequence[Fitted], cells: Sequence[Mapping[str, Floats]]
) -> tuple[list[dict[str, Any]], Floats]:
    """All arrays go into one run of numbers, and an entry for each fit says where each is."""
    arrays: list[np.ndarray] = []
    end = 0

    def stored(named: Mapping[str, Any]) -> dict[str, Any]:
        nonlocal end
        places = {}
        for name, value in named.items():
            arrays.append(array := np.asarray(value))
            places[name] = [end, end := end + array.size, array.shape, array.dtype.name]
        return places

    entries = [
        {
            "attempts": [asdict(attempt) for attempt in fit.attempts],
            "code": fit.program.code,
            "data": stored(fit.program.data),
            "start": stored(fit.program.start),
            "convergence": stored(vars(fit.convergence)),
            "log_priors": stored(fit.posterior.log_priors),
            "sampler": stored(fit.posterior.sampler),
            "imputed": stored(imputed),
        }
        for fit, imputed in zip(fits, cells or [{}] * len(fits), strict=True)
    ]
    return entries, np.concatenate([array.ravel() for array in arrays], dtype=float)


def arrays_of(entry: dict[str, Any], numbers: Any, part: str) -> dict[str, Any]:
    return {
        name: numbers[start:end].reshape(shape).astype(kind, copy=False)[()]
        for name, (start, end, shape, kind) in entry[part].items()
    }


def unpacked(model: Model, blocks: dict[str, Floats], entry: dict[str, Any], numbers: Floats) -> Fitted:
    arrays = partial(arrays_of, entry, numbers)
    attempts = tuple(
        Attempt(**{**attempt, "problems": tuple(Problem(**problem) for problem in attempt["problems"])})
        for attempt in entry["attempts"]
    )
    posterior = Posterior(model.layout, blocks, arrays("log_priors"), arrays("sampler"))
    program = Program(entry["code"], arrays("data"), arrays("start"))
    return Fitted(model, posterior, Convergence(**arrays("convergence")), program, attempts)


def free_name(wanted: str, taken: set[str]) -> str:
    """A name that netCDF allows and that is not in `taken`, to which it is added."""
    name = printable(wanted).replace("/", "∕")
    while name in taken or name == ".":
        name += "_"
    taken.add(name)
    return name
