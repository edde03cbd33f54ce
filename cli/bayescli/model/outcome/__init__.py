"""The left side of the first formula, and its family."""

from bayescli.model.outcome.learn import learn_outcome
from bayescli.model.outcome.observed import Observed
from bayescli.model.outcome.outcome import Outcome
from bayescli.model.outcome.syntax import outcome_columns

__all__ = ["Observed", "Outcome", "learn_outcome", "outcome_columns"]
