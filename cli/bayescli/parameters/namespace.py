"""What keeps one outcome's parameters apart from another's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Namespace:
    """`label` goes before the names that users see, and `suffix` after those in Stan."""

    label: str = ""
    suffix: str = ""

    def key(self, name: str) -> str:
        return name + self.suffix

    def owns(self, key: str) -> bool:
        return key.endswith(self.suffix)

    def qualified(self, name: str) -> str:
        return f"{self.label}~{name}" if self.label else name

    def prior_keys(self, name: str) -> list[str]:
        """A key without the outcome covers them all."""
        return list(dict.fromkeys([self.qualified(name), name]))


LONE_OUTCOME = Namespace()
