"""Our records behave as the standard library's frozen dataclasses do."""

from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace

import pytest

from bayescli.immutable import immutable


def defined_by(decorator):
    @decorator()
    class Base:
        first: int
        late: int = field(default=7, kw_only=True)

    @decorator()
    class Record(Base):
        second: str = "b"
        own: tuple = field(default_factory=tuple, init=False, repr=False)

    return Record


OURS, STANDARD = defined_by(immutable), defined_by(lambda: dataclass(frozen=True))


@pytest.mark.parametrize(("values", "named"), [((1,), {}), ((1, "c"), {"late": 2}), ((), {"first": 3})])
def test_they_hold_show_and_compare_the_same(values, named):
    own, standard = OURS(*values, **named), STANDARD(*values, **named)
    assert (asdict(own), repr(own), hash(own)) == (asdict(standard), repr(standard), hash(standard))
    assert own == OURS(*values, **named) != replace(own, late=0)
    assert own != standard
    with pytest.raises(FrozenInstanceError):
        own.first = 0


@pytest.mark.parametrize("kind", [OURS, STANDARD])
@pytest.mark.parametrize(
    ("values", "named"), [((), {}), ((1, "b", 2), {}), ((1,), {"first": 1}), ((1,), {"own": ()})]
)
def test_they_refuse_the_same_calls(kind, values, named):
    with pytest.raises(TypeError):
        kind(*values, **named)
