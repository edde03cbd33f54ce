"""Blocks with the draws of thousands of effects: in single precision, and on disk if too large to hold.

Each is an ordinary array, shaped (parameters, draws). The pages of one on disk stay in memory once they have
been touched, until the system needs the room. A pass over all of it calls `release` as it goes.
"""

import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from bayescli.errors import Place, UserError
from bayescli.language.values import Floats, Indices
from bayescli.slicing import line_blocks

_MOST_IN_DOUBLE = 2**23
# Single precision has 24 bits, so a draw is then rounded by under a thousandth of an sd.
_MOST_SDS_FROM_ZERO = 1e4
_SINGLE_RANGE = 1e-15, 1e15  # their squares fit too
_MOST_BYTES_HELD = 2**29
_VALUES_AT_ONCE = 2**23


def precision_for(lines: int, draws: int, largest: float, least_sd: float) -> DTypeLike:
    """`largest` is about the size of the largest draw, and `least_sd` the least posterior sd of a line."""
    is_fine = _SINGLE_RANGE[0] < least_sd and largest < min(_SINGLE_RANGE[1], _MOST_SDS_FROM_ZERO * least_sd)
    return np.float32 if is_fine and lines * draws > _MOST_IN_DOUBLE else np.float64


def new_block(lines: int, draws: int, precision: DTypeLike = np.float64) -> Floats:
    """Not yet filled. A huge one lies in a temporary file, which goes when the array or the process does."""
    size = lines * draws * np.dtype(precision).itemsize
    if size <= _MOST_BYTES_HELD:
        return np.empty((lines, draws), precision)
    try:
        return np.ndarray((lines, draws), precision, _mapped_file(size))
    except OSError as error:
        raise UserError(
            Place(key="sampling.draws"),
            f"{draws:,} draws of {lines:,} effects need {size / 1e9:.1f} GB in the folder for temporary "
            f"files, which could not give it: {error.strerror}",
            "Free some space, set TMPDIR to a folder on a larger disk, or ask for fewer draws.",
        ) from None


def release(block: np.ndarray) -> None:
    """Takes the pages of a block on disk, or of any view of it, out of this process. No value is lost.

    It is safe while other threads read and write. Windows has no such call, and trims a process by itself.
    """
    if (mapping := _mapping_of(block)) is not None and hasattr(mapping, "madvise"):
        mapping.madvise(mmap.MADV_DONTNEED)


def pieces(block: np.ndarray, most_values: int = _VALUES_AT_ONCE) -> Iterator[slice]:
    """Runs of its lines. Each is released when the next is asked for."""
    for some in line_blocks(len(block), block.shape[1], most_values):
        yield some
        release(block)


def store(block: Floats, draws: slice, values: np.ndarray) -> None:
    """Sets some draws of every line. Each call touches every line's pages, so give hundreds at a time."""
    for some in pieces(block):
        block[some, draws] = values[some]


def some_draws(block: Floats, draws: slice | Indices) -> Floats:
    """A copy in memory, with each line's draws together."""
    taken = np.empty((len(block), len(np.arange(block.shape[1])[draws])), block.dtype)
    for some in pieces(block):
        taken[some] = block[some, draws]
    return taken


def _mapped_file(size: int) -> mmap.mmap:
    """The room is claimed at once: to write to a page that the disk cannot hold would kill the process."""
    with tempfile.TemporaryFile() as file:
        if shutil.disk_usage(tempfile.gettempdir()).free < size:
            raise OSError(0, "the disk is too full")
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        else:
            file.truncate(size)
        return mmap.mmap(file.fileno(), size)


def _mapping_of(block: object) -> mmap.mmap | None:
    while isinstance(block, np.ndarray):
        block = block.base
    return block if isinstance(block, mmap.mmap) else None
