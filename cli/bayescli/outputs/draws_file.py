"""draws.nc: the draws as ArviZ reads them, and beside them an index in JSON and one run of numbers.

Large blocks go to and from the disk in pieces.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayescli import __version__
from bayescli.immutable import immutable
from bayescli.language.values import Floats
from bayescli.model.fitted import Posterior
from bayescli.model.large_blocks import new_block, pieces
from bayescli.model.model import Learned
from bayescli.outputs.netcdf import AXES, DeferringFile, Group, Groups
from bayescli.outputs.text import printable

_VALUES_AT_ONCE = 2**18
ARVIZ_NAMES = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


@immutable
class _Variable:
    """Some `rows` of a block: one parameter, or a column of effects, which has an `axis` of `labels`."""

    name: str
    block: str
    rows: slice
    axis: str = ""
    labels: Sequence[str] = ()


def write_draws(
    path: Path,
    model: Learned,
    posteriors: Sequence[Posterior],
    index: Callable[[int], bytes],
    numbers: Floats,
) -> None:
    """Each imputation's chains follow the last one's. `index` is given the checksum of the draws."""
    import h5py

    with DeferringFile(path, "w+") as disk, h5py.File(disk, "w", track_order=True, rdcc_nbytes=0) as file:
        groups = Groups(file)
        checksum = _write_posterior(_group_of_draws(groups, "posterior", posteriors), model, posteriors)
        statistics = _group_of_draws(groups, "sample_stats", posteriors)
        for name in sorted(posteriors[0].sampler.keys() & ARVIZ_NAMES.keys()):
            values = np.concatenate([each.sampler[name] for each in posteriors])
            statistics.add(ARVIZ_NAMES[name], values.astype(np.int8) if name == "divergent__" else values)
        if "diverging" in statistics.group:
            # netCDF has no such type, and xarray marks it so.
            statistics.group["diverging"].attrs["dtype"] = "bool"
        saved = groups.new("saved_fit")
        saved.add_axis("index", np.frombuffer(index(checksum), np.uint8))
        saved.add_axis("numbers", numbers)


def _group_of_draws(groups: Groups, name: str, posteriors: Sequence[Posterior]) -> Group:
    made, first = groups.new(name), posteriors[0]
    made.add_axis("chain", np.arange(len(posteriors) * first.chains))
    made.add_axis("draw", np.arange(first.draws // first.chains))
    made.group.attrs.update(
        inference_library="bayescli", inference_library_version=__version__, imputations=len(posteriors)
    )
    return made


def _write_posterior(group: Group, model: Learned, posteriors: Sequence[Posterior]) -> int:
    import h5py

    chains, checksum = posteriors[0].chains, 0
    for each in variables_of(model):
        parts = [own.blocks[each.block][each.rows] for own in posteriors]
        kind = np.result_type(*parts)
        if not each.axis:
            values = np.concatenate(parts).reshape(len(parts) * chains, -1)
            group.add(each.name, values)
            checksum = zlib.crc32(values.data, checksum)
            continue
        if each.axis not in group.axes:
            group.add_axis(each.axis, np.array([*map(printable, each.labels)], h5py.string_dtype()))
        lines, draws = parts[0].shape
        step = -(-lines // -(-lines * draws // max(draws, _VALUES_AT_ONCE)))
        variable = group.add_empty(each.name, each.axis, kind, (chains, draws // chains, step))
        for number, part in enumerate(parts):
            for some in pieces(part, step * draws):
                piece = np.ascontiguousarray(part[some], kind)
                checksum = zlib.crc32(piece.data, checksum)
                variable[number * chains : (number + 1) * chains, :, some] = piece.T.reshape(
                    chains, -1, len(piece)
                )
    return checksum


@immutable(eq=False)
class DrawsFile:
    """An open file of `size` bytes. What it lacks or misstates raises LookupError, OSError or ValueError."""

    file: Any
    size: int

    @property
    def is_ours(self) -> bool:
        return "saved_fit" in self.file

    def index(self, most_bytes: int) -> bytes:
        return self._whole("saved_fit/index", min(most_bytes, self.size)).tobytes()

    def numbers(self) -> Floats:
        return self._whole("saved_fit/numbers", self.size)

    def blocks(self, model: Learned, count: int) -> tuple[list[dict[str, Floats]], int]:
        """Those of each of `count` imputations, and their checksum. Formats 1 and 2 hold the draws alike."""
        group, checksum = self.file["posterior"], 0
        chains, length = group["chain"].size // count, group["draw"].size
        if 4 * count * chains * length * sum(len(block.names) for block in model.layout.values()) > self.size:
            raise ValueError("too many draws for a file of this size")
        found = [{key: np.empty((0, chains * length)) for key in model.layout} for _ in range(count)]
        for each in variables_of(model):
            variable, lines = group[each.name], len(model.layout[each.block].names)
            kind = np.float32 if variable.dtype == np.float32 else np.float64
            for number, blocks in enumerate(found):
                if not len(blocks[each.block]):
                    blocks[each.block] = new_block(lines, chains * length, kind)
                part, own = blocks[each.block][each.rows], slice(number * chains, (number + 1) * chains)
                step = variable.chunks[-1] * chains * length if variable.chunks else part.size
                for some in pieces(part, step):
                    values = variable[own, :, some] if each.axis else variable[own]
                    part[some] = values.reshape(chains * length, len(part[some])).T
                    checksum = zlib.crc32(part[some].data, checksum)
        return found, checksum

    def _whole(self, name: str, most_bytes: int) -> np.ndarray:
        variable = self.file[name]
        if variable.nbytes > most_bytes or variable.dtype.kind not in "uf":
            raise ValueError(f"{name} is too large, or holds no numbers")
        return variable[:]


@contextmanager
def opened(path: Path) -> Iterator[DrawsFile]:
    import h5py

    with h5py.File(path, "r", locking=False, rdcc_nbytes=0) as file:
        yield DrawsFile(file, path.stat().st_size)


def variables_of(model: Learned) -> Iterator[_Variable]:
    """ArviZ shows the variable `Days|Subject` at the label 308 as Days|Subject[308], as we do."""
    taken = set(AXES)
    labels: Sequence[str]
    grouped = {groups.effects.key("r"): groups for groups in model.groups}
    for key, block in model.layout.items():
        if block.is_basis:
            name, labels = (
                free_name(block.columns[0], taken),
                tuple(map(str, range(1, len(block.names) + 1))),
            )
            yield _Variable(name, key, slice(None), free_name(f"{name} {block.kind}", taken), labels)
            continue
        if key not in grouped:
            for row, name in enumerate(block.names):
                yield _Variable(free_name(name, taken), key, slice(row, row + 1))
            continue
        axis, labels = free_name(grouped[key].grouping.name, taken), grouped[key].grouping.labels
        for number, column in enumerate(grouped[key].column_names()):
            name = free_name(column, taken)
            yield _Variable(name, key, slice(number * len(labels), (number + 1) * len(labels)), axis, labels)


def free_name(wanted: str, taken: set[str]) -> str:
    """A name that netCDF allows and that is not in `taken`, to which it is added."""
    name = printable(wanted).replace("/", "∕")
    while name in taken or name == ".":
        name += "_"
    taken.add(name)
    return name
