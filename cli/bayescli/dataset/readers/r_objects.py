"""R's serialised objects, parsed by rdata without its two large costs."""

import importlib.util
import io
import re
import sys
import warnings
from itertools import islice
from typing import Any

# Importing the package itself brings in pandas and xarray (0.5 s), which its parser does not use.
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


class _Parser(_xdr.ParserXDR):  # type: ignore[name-defined]
    """Parses each distinct string of a vector once, which is most of the work on a character column."""

    file: io.BytesIO

    def _parse_vector_value(self, *context: Any) -> list[Any]:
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
        parser = _Parser(body[2:], expand_altrep=True, altrep_constructor_dict=_parser.DEFAULT_ALTREP_MAP)
        return parser.parse_all().object
    with warnings.catch_warnings(action="ignore"):
        return _parser.parse_data(content).object
