"""draws.nc: the draws as ArviZ reads them, and all else that a saved fit needs, as numbers and JSON."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from bayescli import __version__
from bayescli.engine_records import Program
from bayescli.language.values import Floats
from bayescli.model.fitted import Attempt, Convergence, Fitted, Posterior, Problem
from bayescli.model.model import Model
from bayescli.model.resolution import at_resolutions, resolutions_of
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


def draws_file(fits: Sequence[Fitted], provenance: Provenance) -> bytes:
    """Each imputation's chains follow the last one's."""
    import h5netcdf
    import h5py

    with _new_hdf5(image := io.BytesIO()) as hdf5, h5netcdf.File(hdf5, "w") as file:
        posterior, statistics = (_group_of_draws(file, name, fits) for name in ("posterior", "sample_stats"))
        variables = list(_variables(fits[0].model))
        for axis, labels in {each.axis: each.labels for each in variables if each.axis}.items():
            _add_axis(posterior, axis, np.array([*map(printable, labels)], h5py.string_dtype()))
        for each in variables:
            draws = np.concatenate([fit.posterior.blocks[each.block][each.rows].T for fit in fits])
            by_chain = draws.reshape(len(fits) * fits[0].posterior.chains, -1, *draws.shape[1:])
            posterior.create_variable(each.name, (*_AXES, each.axis) if each.axis else _AXES, data=by_chain)
        for name in sorted(fits[0].posterior.sampler.keys() & _ARVIZ_NAMES.keys()):
            values = np.concatenate([fit.posterior.sampler[name] for fit in fits])
            kind = np.int8 if name == "divergent__" else values.dtype
            statistics.create_variable(_ARVIZ_NAMES[name], _AXES, data=values.astype(kind))
        if "diverging" in statistics:
            statistics["diverging"].attrs["dtype"] = "bool"  # netCDF has no such type, and xarray marks it so
        entries, numbers = _packed(fits, provenance.cells)
        index = {"format": FORMAT, "key": provenance.key, "spec": provenance.spec, "fits": entries}
        saved = file.create_group("saved_fit")
        _add_axis(saved, "index", np.frombuffer(json.dumps(index).encode(), np.uint8))
        _add_axis(saved, "numbers", numbers)
    return image.getvalue()


def read_provenance(content: bytes) -> Provenance | None:
    """None if the file has another format."""
    with _opened(content) as (file, index):
        if index["format"] != FORMAT:
            return None
        cells = [_arrays_of(entry, file["saved_fit/numbers"], "imputed") for entry in index["fits"]]
    return Provenance(index["key"], index["spec"], cells)


def read_fits(content: bytes, models: Sequence[Model]) -> tuple[Fitted, ...]:
    """Formats 1 and 2 hold the draws alike."""
    with _opened(content) as (file, index):
        numbers, posterior = file["saved_fit/numbers"][:], file["posterior"]
        models = [at_resolutions(model, index["fits"][0].get("resolutions", ())) for model in models]
        draws = posterior["chain"].size * posterior["draw"].size // len(models)
        blocks = {k: np.empty((len(models), len(b.names), draws)) for k, b in models[0].layout.items()}
        for each in _variables(models[0]):
            target = blocks[each.block][:, each.rows]
            target[...] = posterior[each.name][:].reshape(len(models), draws, -1).mT.reshape(target.shape)
    return tuple(
        _unpacked(model, {name: block[number] for name, block in blocks.items()}, entry, numbers)
        for number, (model, entry) in enumerate(zip(models, index["fits"], strict=True))
    )


def _new_hdf5(image: io.BytesIO) -> Any:
    import h5py

    class File(h5py.File):
        """h5netcdf looks up each axis again and again. With this, 1,000 variables take 1.9 s, not 3.7 s."""

        def __getitem__(self, path: Any) -> Any:
            if path not in opened or opened[path].name is None:  # a deleted dataset has no name
                opened[path] = super().__getitem__(path)
            return opened[path]

    opened: dict[Any, Any] = {}
    return File(image, "w", track_order=True)


@contextmanager
def _opened(content: bytes) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The file and its index. It is read as plain HDF5, because h5netcdf would first visit every variable."""
    import h5py

    with h5py.File(io.BytesIO(content), "r") as file:
        yield file, json.loads(file["saved_fit/index"][:].tobytes())


def _group_of_draws(file: Any, name: str, fits: Sequence[Fitted]) -> Any:
    group, posterior = file.create_group(name), fits[0].posterior
    _add_axis(group, "chain", np.arange(len(fits) * posterior.chains))
    _add_axis(group, "draw", np.arange(posterior.draws // posterior.chains))
    group.attrs.update(
        inference_library="bayescli", inference_library_version=__version__, imputations=len(fits)
    )
    return group


def _add_axis(group: Any, name: str, values: np.ndarray) -> None:
    """Call it before any variable uses the axis, or h5netcdf detaches and attaches each of them again."""
    group.dimensions[name] = len(values)
    group.create_variable(name, (name,), data=values)


def _variables(model: Model) -> Iterator[_Variable]:
    """ArviZ shows the variable `Days|Subject` at the label 308 as Days|Subject[308], as we do."""
    taken = set(_AXES)
    labels: Sequence[str]
    grouped = {groups.effects.key("r"): groups for groups in model.groups}
    for key, block in model.layout.items():
        if block.is_basis:
            name, labels = (
                _free_name(block.columns[0], taken),
                tuple(map(str, range(1, len(block.names) + 1))),
            )
            yield _Variable(name, key, slice(None), _free_name(f"{name} {block.kind}", taken), labels)
            continue
        if key not in grouped:
            yield from (_Variable(_free_name(name, taken), key, row) for row, name in enumerate(block.names))
            continue
        axis, labels = _free_name(grouped[key].grouping.name, taken), grouped[key].grouping.labels
        for number, column in enumerate(grouped[key].column_names()):
            name = _free_name(column, taken)
            yield _Variable(name, key, slice(number * len(labels), (number + 1) * len(labels)), axis, labels)


def _packed(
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
            "resolutions": resolutions_of(fit.model),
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


def _arrays_of(entry: dict[str, Any], numbers: Any, part: str) -> dict[str, Any]:
    return {
        name: numbers[start:end].reshape(shape).astype(kind, copy=False)[()]
        for name, (start, end, shape, kind) in entry[part].items()
    }


def _unpacked(model: Model, blocks: dict[str, Floats], entry: dict[str, Any], numbers: Floats) -> Fitted:
    arrays = partial(_arrays_of, entry, numbers)
    attempts = tuple(
        Attempt(**{**attempt, "problems": tuple(Problem(**problem) for problem in attempt["problems"])})
        for attempt in entry["attempts"]
    )
    posterior = Posterior(model.layout, blocks, arrays("log_priors"), arrays("sampler"))
    program = Program(entry["code"], arrays("data"), arrays("start"))
    return Fitted(model, posterior, Convergence(**arrays("convergence")), program, attempts)


def _free_name(wanted: str, taken: set[str]) -> str:
    """A name that netCDF allows and that is not in `taken`, to which it is added."""
    name = printable(wanted).replace("/", "∕")
    while name in taken or name == ".":
        name += "_"
    taken.add(name)
    return name
