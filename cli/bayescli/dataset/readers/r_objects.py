"""R's serialised objects, parsed by rdata without its two large costs, and past what it does not know."""

import importlib.util
import io
import re
import sys
import warnings
from functools import partial
from itertools import islice
from typing import Any

from bayescli.dataset.readers.sizes import check_shape

# Importing the package itself brings in pandas and xarray (0.4 s), which its parser does not use.
# So the parser is loaded under an empty package, which then makes way for the real one.
if "rdata" not in sys.modules and (_package := importlib.util.find_spec("rdata")):
    sys.modules["rdata"] = importlib.util.module_from_spec(_package)
    try:
        importlib.import_module("rdata.parser._xdr")
    finally:
        del sys.modules["rdata"]
_parser = sys.modules.get("rdata.parser") or importlib.import_module("rdata.parser")
_xdr = sys.modules.get("rdata.parser._xdr") or importlib.import_module("rdata.parser._xdr")

# Four bytes of flags and four of length. R's strings hold no NUL, and the next one's flags start with one.
_STRING = re.compile(rb"\x00..\x09....[^\x00]*", re.DOTALL)


# Types that rdata lacks, from R's serialize.c. They occur in fitted models, never in a plain column.
_RAW, _WEAK_REFERENCE, _PACKAGE, _BASE_NAMESPACE, _UNBOUND = 24, 23, 248, 250, 252
_SAME_LAYOUT = {239: 240}  # ATTRLISTSXP and ATTRLANGSXP
_HAS_ATTRIBUTES = 1 << 9
_DEPTH = 50_000  # rdata recurses for each object of a workspace
_NULL = _parser.RObject(_parser.RObjectInfo(_parser.RObjectType.NIL, False, False, False, 0, 0), None, None)


def _sequence(expand: Any, state: Any) -> Any:
    """R stores 1:n as its length, start and step."""
    check_shape(int(state.value[0]), 1)
    return expand(state)


_EXPANSIONS = {
    name: partial(_sequence, expand) if name.startswith(b"compact_") else expand
    for name, expand in _parser.DEFAULT_ALTREP_MAP.items()
}


class _Parser(_xdr.ParserXDR):  # type: ignore[name-defined]
    file: io.BytesIO

    def parse_R_object(self, references: Any = None, repeats: Any = None, info_int: int | None = None) -> Any:
        """Reads a type that rdata lacks as NULL."""
        references = [] if references is None else references
        if info_int is not None and _parser.RObjectType(info_int) in _parser._parser.BYTECODE_SPECIAL_SET:
            return super().parse_R_object(references, repeats, _SAME_LAYOUT.get(info_int, info_int))
        # What bytecode holds as a constant is an ordinary object, which rdata goes on reading as bytecode.
        start = self.file.tell()
        flags = int.from_bytes(self.file.read(4))
        if (kind := flags & 0xFF) not in (_RAW, _WEAK_REFERENCE, _PACKAGE, _BASE_NAMESPACE, _UNBOUND):
            self.file.seek(start)
            return super().parse_R_object(references)
        if kind == _RAW:
            self.parse_string(self.parse_int())
        if kind == _PACKAGE:
            self.parse_int()
            self._parse_vector_value(references)
        if kind in (_PACKAGE, _WEAK_REFERENCE):
            references.append(_NULL)
        if flags & _HAS_ATTRIBUTES:
            self.parse_R_object(references)
        return _NULL

    def _parse_vector_value(self, *context: Any) -> list[Any]:
        """Parses each distinct string once, which is most of the work on a character column."""
        length, file = self.parse_int(), self.file
        content, start = file.getvalue(), file.tell()
        if not length or not _STRING.match(content, start):
            return [self.parse_R_object(*context) for _ in range(length)]
        # Anything may follow the last string, so only its length tells where it ends.
        stored = list(map(re.Match.group, islice(_STRING.finditer(content, start), length - 1)))
        parsed = {}
        for string in set(stored):
            self.file = io.BytesIO(string)
            parsed[string] = self.parse_R_object(*context)
        self.file = file
        file.seek(start + sum(map(len, stored)))
        return [*map(parsed.__getitem__, stored), self.parse_R_object(*context)]


def parse(content: bytes) -> Any:
    """The top object of an uncompressed .rds or .rda file."""
    body = memoryview(content)[5 if content.startswith((b"RDX2\n", b"RDX3\n")) else 0 :]
    if body[:2] == b"X\n":
        parser = _Parser(body[2:], expand_altrep=True, altrep_constructor_dict=_EXPANSIONS)
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _DEPTH))
        try:
            return parser.parse_all().object
        finally:
            sys.setrecursionlimit(limit)
    with warnings.catch_warnings(action="ignore"):
        return _parser.parse_data(content, altrep_constructor_dict=_EXPANSIONS).object
