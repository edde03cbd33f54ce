"""A fit to ask questions of, beside its rows or without them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bayescli.dataset.loading import Dataset
from bayescli.dataset.outline import needs_rows
from bayescli.immutable import immutable
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.spec.records import Spec

if TYPE_CHECKING:
    from bayescli.workflow.prepare import Prepared


@immutable(eq=False)
class Saved:
    """Unless it is `beside` its spec and data, its dataset's and its models' tables are only outlines."""

    spec: Spec
    dataset: Dataset
    fits: tuple[Fitted, ...]
    beside: "Prepared | None" = None

    @classmethod
    def of(cls, prepared: "Prepared", fits: Sequence[Fitted]) -> "Saved":
        return cls(prepared.spec, prepared.dataset, tuple(fits), prepared)

    @property
    def model(self) -> Model:
        return self.fits[0].model

    @property
    def has_rows(self) -> bool:
        return self.beside is not None

    @property
    def notes(self) -> tuple[str, ...]:
        """Those on the data can quote its cells, so a file has none."""
        return self.beside.notes if self.beside else ()

    @property
    def prepared(self) -> "Prepared":
        return self.require_rows("this")

    def require_rows(self, what: str) -> "Prepared":
        if self.beside is None:
            raise needs_rows(what)
        return self.beside
