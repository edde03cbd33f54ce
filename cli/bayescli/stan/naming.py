"""Names that a reader can recognise, put in place of a program's generated ones."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from bayescli.stan.builder import unused

_LONGEST_TAG = 32
_WORD = r"(?<![\w.])[A-Za-z]\w*"
# Stan gives these endings a meaning, and C's headers make macros of these names.
_RESERVED = re.compile(
    r"\w+_(lpdf|lpmf|lupdf|lupmf|lcdf|lccdf|cdf|log|rng|lp|jacobian)|L_(SET|INCR|XTND|tmpnam|ctermid|cuserid)|X_OK"
)


def tag(text: str) -> str:
    """The only way for users' text to reach an identifier. It follows a prefix, so is never a keyword."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "_".join(re.findall(r"[A-Za-z0-9]+", plain))[:_LONGEST_TAG].rstrip("_")


def tagged(keys: Mapping[str, str], text: str) -> dict[str, str]:
    """For each key, its prefix with the text's tag. Text with no letter or digit of ASCII renames nothing."""
    return {key: f"{prefix}_{own}" for key, prefix in keys.items()} if (own := tag(text)) else {}


def identifiers(code: str) -> list[str]:
    return list(dict.fromkeys(re.findall(_WORD, re.sub(r"//.*", "", code))))


def new_names(known: Iterable[str], parts: Mapping[str, str]) -> dict[str, str]:
    """`parts` replaces runs of whole words between underscores. A name that is taken gets a number.

    Where there is both an `x` and an `x_original`, the one that is reported gets the plain name.
    """
    known = list(known)
    plain: dict[str, str] = {}
    for name in known:
        if name.endswith("_original") and (sampled := name.removesuffix("_original")) in known:
            plain |= {name: sampled, sampled: f"{sampled}_centred"}
    runs = "|".join(map(re.escape, sorted(parts, key=len, reverse=True))) or "(?!)"
    pattern = re.compile(rf"(?<![A-Za-z0-9])({runs})(?![A-Za-z0-9])")
    wanted = {name: pattern.sub(lambda run: parts[run[0]], plain.get(name, name)) for name in known}
    taken, found = {name for name in known if wanted[name] == name}, {}
    for name in (name for name in known if wanted[name] != name):
        found[name] = unused(wanted[name] + "_1" * bool(_RESERVED.fullmatch(wanted[name])), taken)
        taken.add(found[name])
    return found


def renamed(code: str, names: Mapping[str, str]) -> str:
    """A comment may hold users' text, so there only an element that starts a line is renamed."""
    pattern = rf"^( *// )({_WORD})(\[\d+\]: .*)|//.*|{_WORD}"

    def replacement(found: re.Match[str]) -> str:
        return (
            found[1] + names.get(found[2], found[2]) + found[3] if found[1] else names.get(found[0], found[0])
        )

    return re.sub(pattern, replacement, code, flags=re.MULTILINE)
