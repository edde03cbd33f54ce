"""`y | mi()`: independent rows, of which those with no outcome add nothing."""

from bayescli.immutable import immutable
from bayescli.model.likelihoods.base import StanPredictors
from bayescli.model.likelihoods.independent import IndependentRows
from bayescli.model.outcome import Outcome
from bayescli.model.rows import Rows
from bayescli.stan.fragment import Fragment
from bayescli.terms.base import Learning


@immutable(eq=False)
class RowsWithGaps(IndependentRows):
    """A gap that another outcome reads gets its density where it is declared. The others integrate to 1."""

    skips_gaps = True

    @classmethod
    def learn(cls, outcome: Outcome, learning: Learning) -> "RowsWithGaps | None":  # type: ignore[override]
        return cls(outcome) if outcome.left.gaps else None

    def stan(self, rows: Rows, predictors: StanPredictors, quick: bool, safe: bool) -> list[Fragment]:
        seen = rows.take(~rows.observed.gaps)
        return super().stan(seen, predictors, quick, safe) if len(seen) else []


LIKELIHOOD = RowsWithGaps
