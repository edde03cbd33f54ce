"""What keeps one outcome's parameters apart from another's."""

from dataclasses import field

from bayescli.immutable import immutable


@immutable
class Namespace:
    """`label` goes before the names that users see, and `suffix` after those in Stan.

    The parameters that are `shared` with the other outcomes get neither, and belong to none of them.
    """

    label: str = ""
    suffix: str = ""
    shared: tuple[str, ...] = field(default=(), compare=False)

    def key(self, name: str) -> str:
        return name if name in self.shared else name + self.suffix

    def owns(self, key: str) -> bool:
        return key.endswith(self.suffix)

    def qualified(self, name: str) -> str:
        return f"{self.label}~{name}" if self.label and name not in self.shared else name

    def prior_keys(self, name: str) -> list[str]:
        """A key without the outcome covers them all."""
        return list(dict.fromkeys([self.qualified(name), name]))


LONE_OUTCOME = Namespace()
