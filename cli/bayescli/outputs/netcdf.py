"""Writing netCDF 4, which is HDF5 with a few conventions for axes.

h5py takes a tenth of the time that a netCDF library needs for each variable.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

AXES = ("chain", "draw")  # the first two of every variable


class DeferringFile(io.FileIO):
    """HDF5 cannot close a file after a failed write, and may crash. So a failure is raised only later."""

    failure: OSError | None = None

    def write(self, content: Any) -> int:
        size = len(left := memoryview(content))
        with self._noting_failure():
            while left and not self.failure:
                left = left[super().write(left) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        with self._noting_failure():
            super().truncate(size)
        return size or 0

    def __exit__(self, *_: object) -> None:
        self.close()
        if self.failure:
            raise self.failure

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


class Groups:
    """A file's axes are numbered across all its groups."""

    def __init__(self, file: Any) -> None:
        self.file, self.axes = file, 0

    def new(self, name: str) -> "Group":
        return Group(self.file.create_group(name, track_order=True), self)


class Group:
    """Variables name their axes directly: HDF5's own call for that takes longer with each variable."""

    def __init__(self, group: Any, owner: Groups) -> None:
        from h5py import h5p, h5t, ref_dtype, vlen_dtype

        self.group, self.owner, self.axes = group, owner, dict[str, Any]()
        self._links, self._untimed = h5p.create(h5p.LINK_CREATE), h5p.create(h5p.DATASET_CREATE)
        self._links.set_char_encoding(h5t.CSET_UTF8)
        self._untimed.set_obj_track_times(False)
        self._list_kind = vlen_dtype(ref_dtype)
        self._list_type = h5t.py_create(self._list_kind, logical=True)
        self._references: dict[str, np.ndarray] = {}

    def add_axis(self, name: str, values: np.ndarray) -> None:
        from h5py import ref_dtype

        axis = self.axes[name] = self.group.create_dataset(name, data=values)
        axis.make_scale(name)
        axis.attrs["_Netcdf4Dimid"] = np.int32(self.owner.axes)
        self._references[name] = np.array([axis.ref], ref_dtype)
        self.owner.axes += 1

    def add(self, name: str, values: np.ndarray) -> None:
        """Shaped (chains, draws)."""
        from h5py import h5d, h5s, h5t

        kind, space = h5t.py_create(values.dtype), h5s.create_simple(values.shape)
        made = h5d.create(self.group.id, name.encode(), kind, space, self._untimed, self._links)
        made.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(values))
        self._attach(made, AXES)

    def add_empty(self, name: str, axis: str, kind: np.dtype, piece: tuple[int, ...]) -> Any:
        shape = tuple(len(self.axes[each]) for each in (*AXES, axis))
        made = self.group.create_dataset(name, shape, kind, chunks=None if piece[2] == shape[2] else piece)
        self._attach(made.id, (*AXES, axis))
        return made

    def _attach(self, variable: Any, axes: Sequence[str]) -> None:
        from h5py import h5a, h5s

        lists = np.empty(len(axes), self._list_kind)
        for place, axis in enumerate(axes):
            lists[place] = self._references[axis]
        h5a.create(variable, b"DIMENSION_LIST", self._list_type, h5s.create_simple(lists.shape)).write(lists)
