"""What terms, families and likelihoods have in common: each brings its own parameters and all about them."""

from collections.abc import Callable, Iterable, Mapping

from bayescli.language.values import Floats
from bayescli.mathml import Line
from bayescli.parameters.blocks import Blocks, Layout
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment

# Takes the highest point found so far to the start of another climb.
Move = Callable[[Blocks], Blocks]


class Component:
    """It holds only plain data, learned once from the rows. `layout` has the blocks of the whole model."""

    def stan_parameters(self, program: ProgramContext) -> Iterable[Fragment]:
        """Declares its parameters, and adds their priors to `program`."""
        return ()

    def stan_names(self) -> dict[str, str]:
        """For the exported program: parts of its variables' names, and what a reader would know them by."""
        return {}

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        """Its blocks as a row's distribution reads them, in `Values`. Their last axis has length 1."""
        return {}

    def at_point(self, variables: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """Those of its blocks that no variable of the program holds on the priors' coordinates."""
        return {}

    def open_columns(self) -> tuple[str, ...]:
        """Those, besides a group term's, in which new data may have labels that the fit never saw."""
        return ()

    def time_columns(self) -> tuple[str, ...]:
        """Those along which it carries a series on, so that its later rows are forecasts."""
        return ()

    def other_starts(self, layout: Layout) -> list[Move]:
        """Towards the other modes that it can give the posterior."""
        return []

    def equations(self) -> list[Line]:
        """The lines that it adds to the model's mathematics."""
        return []
