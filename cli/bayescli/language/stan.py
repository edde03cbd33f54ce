"""Stan expressions built with Python's operators. Each knows whether it has a value for every row."""

from bayescli.immutable import immutable

_SUM, _PRODUCT, _ATOM = range(3)


@immutable
class Code:
    text: str
    per_row: bool = False
    binding: int = _ATOM

    def __str__(self) -> str:
        return self.text

    def at(self, index: str, per_row: bool = False) -> "Code":
        """The value for one row, or with `per_row` for an array of rows."""
        return Code(f"{self._within(_ATOM)}[{index}]", per_row) if self.per_row else self

    def __add__(self, other: "Operand") -> "Code":
        return _join(self, "+", other, _SUM)

    def __radd__(self, other: float) -> "Code":
        return _join(other, "+", self, _SUM)

    def __sub__(self, other: "Operand") -> "Code":
        return _join(self, "-", other, _SUM)

    def __rsub__(self, other: float) -> "Code":
        return _join(other, "-", self, _SUM)

    def __mul__(self, other: "Operand") -> "Code":
        return _join(self, "*", other, _PRODUCT)

    def __rmul__(self, other: float) -> "Code":
        return _join(other, "*", self, _PRODUCT)

    def __truediv__(self, other: "Operand") -> "Code":
        return _join(self, "/", other, _PRODUCT)

    def __rtruediv__(self, other: float) -> "Code":
        return _join(other, "/", self, _PRODUCT)

    def __neg__(self) -> "Code":
        return Code(f"-{self._within(_ATOM)}", self.per_row, _PRODUCT)

    def _within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


Operand = Code | float


def code(operand: Operand) -> Code:
    if isinstance(operand, Code):
        return operand
    return Code(number(operand), binding=_ATOM if operand >= 0 else _PRODUCT)


def number(value: float) -> str:
    """A literal that keeps every digit."""
    if abs(value) == float("inf"):
        return "positive_infinity()" if value > 0 else "negative_infinity()"
    return str(int(value)) if abs(value) < 1e9 and value == int(value) else repr(float(value))


def apply(function: str, *operands: Operand) -> Code:
    """An elementwise function."""
    arguments = [code(operand) for operand in operands]
    return Code(f"{function}({', '.join(map(str, arguments))})", any(a.per_row for a in arguments))


def _join(first: Operand, operator: str, second: Operand, binding: int) -> Code:
    left, right = code(first), code(second)
    if operator == "/" and left.text.lstrip("-").isdigit():
        left = Code(left.text + ".0", binding=left.binding)  # Stan divides whole numbers without remainder
    if right.per_row and (operator == "/" or (operator == "*" and left.per_row)):
        operator = "." + operator
    text = f"{left._within(binding)} {operator} {right._within(binding + 1)}"
    return Code(text, left.per_row or right.per_row, binding)
