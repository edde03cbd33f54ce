"""The little of netCDF 4 that ArviZ needs. It is HDF5 with dimension scales, and quickest written so."""

from collections.abc import Sequence

import h5py
import numpy as np

from bayescli.outputs.text import printable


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


def free_name(wanted: str, taken: set[str]) -> str:
    """A name that netCDF allows and that is not in `taken`, to which it is added."""
    name = printable(wanted).replace("/", "∕")
    while name in taken or name == ".":
        name += "_"
    taken.add(name)
    return name
