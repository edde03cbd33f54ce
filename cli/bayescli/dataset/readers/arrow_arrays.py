"""Between Arrow and NumPy. pyarrow's own conversions import pandas, which takes longer than most jobs."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bayescli.language.values import Floats, Mask, Value


def as_truths(array: pa.Array) -> Mask:
    return np.from_dlpack(array.cast(pa.uint8())).astype(bool)


def as_floats(array: pa.Array) -> Floats:
    """Nulls become NaN."""
    present = np.from_dlpack(array.drop_null().cast(pa.float64(), safe=False))
    if not array.null_count:
        return present.astype(np.float64)
    floats = np.full(len(array), np.nan)
    floats[as_truths(array.is_valid())] = present
    return floats


def as_text_column(texts: pa.ChunkedArray) -> Value:
    encoded = texts.cast(pa.large_string()).combine_chunks().dictionary_encode()
    return Value(as_floats(encoded.indices), "label", tuple(encoded.dictionary.to_pylist()))


def string_array(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)
