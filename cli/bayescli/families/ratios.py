"""What the exponential of a coefficient means."""

from dataclasses import replace

from bayescli.immutable import immutable


@immutable
class Ratio:
    """exp(sign * coefficient) multiplies the quantity that it is `of`. There, {y} stands for the outcome.

    If it `stretches`, it multiplies every quantile too, as long as no other parameter has a formula.
    """

    name: str
    of: str
    sign: int = 1
    stretches: bool = False

    def within(self, part: str) -> "Ratio":
        """As that of a part of the distribution."""
        return replace(self, of=f"{self.of}, {part}", stretches=False)


def odds_ratio(event: str) -> Ratio:
    return Ratio("Odds ratio", f"the odds of {event}")
