"""A family as the spec writes it: a name, a link in brackets, or a mixture of such."""

import re

from bayescli import limits
from bayescli.errors import Located, Place, UserError, listing, nearest
from bayescli.families.base import Family
from bayescli.families.catalog import family_class, family_names
from bayescli.families.mixture.family import Mixture
from bayescli.families.mixture.order import Order

_SPELLINGS = {"normal": "gaussian", "student_t": "student", "negative_binomial": "negbinomial"}
_MIXTURE = re.compile(r"\s*mixture\s*(?:\((.*)\))?\s*", re.IGNORECASE | re.DOTALL)
# Quoted text, a bracket or a comma; or a run of anything else.
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[(),]|[^"'(),]+""")
_OPTION = re.compile(r"(order|nmix)\s*=\s*(.*)", re.DOTALL)


def read_family(written: Located) -> Family:
    mixture = _MIXTURE.fullmatch(written.text)
    return _mixture(mixture[1] or "", written.place) if mixture else _single(written.text, written.place)


def _single(text: str, place: Place) -> Family:
    """Reads bernoulli, bernoulli(probit) and R's binomial(link = "probit")."""
    name, _, rest = "".join(text.split()).partition("(")
    name = _SPELLINGS.get(name.lower(), name.lower())
    if name == "mixture":
        raise UserError(place, "this mixture is not a list of families", "Write mixture(gaussian, gaussian).")
    if name not in family_names():
        raise UserError(place, f'no family "{name}"', nearest(name, family_names()))
    kind = family_class(name)
    links = {link.name: link for link in kind.links}
    link = rest.removesuffix(")").removeprefix("link=").strip("\"'") or kind.links[0].name
    if link not in links:
        raise UserError(place, f'{name} has no link "{link}"', f"Choose from {listing(list(links))}.")
    return kind(links[link])


def _mixture(inside: str, place: Place) -> Mixture:
    arguments = _arguments(inside)
    options = {found[1]: found[2].strip("\"'") for found in map(_OPTION.fullmatch, arguments) if found}
    written = [text for text in arguments if not _OPTION.fullmatch(text)]
    copies = options.get("nmix", "1")
    if not (re.fullmatch("[0-9]{1,4}", copies) and 2 <= len(written) * int(copies) <= limits.COMPONENTS):
        problem = f"a mixture needs 2 to {limits.COMPONENTS} components"
        raise UserError(place, problem, "Write mixture(gaussian, gaussian), or mixture(gaussian, nmix = 3).")
    components = [_single(text, place) for text in written for _ in range(int(copies))]
    for each in components:
        _refuse_misfit(each, components[0], place)
    alike = len({(each.name, each.link.name) for each in components}) == 1
    order = {"Intercept": "mu", "TRUE": "mu", "FALSE": "none"}.get(stated := options.get("order", ""), stated)
    return Mixture(components, Order(order, alike, len(components), place))


def _arguments(text: str) -> list[str]:
    """Split at the commas that lie outside all brackets and quotes."""
    found, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token == "(") - (token == ")")
        if token == "," and not depth:
            found.append("")
        else:
            found[-1] += token
    return [each.strip() for each in found if each.strip()]


def _refuse_misfit(family: Family, first: Family, place: Place) -> None:
    if not family.mixes:
        able = [name for name in family_names() if family_class(name).mixes]
        problem = f"the {family.name} family cannot be a component of a mixture"
        raise UserError(place, problem, f"Choose from {', '.join(able)}.")
    if family.link_overreaches:
        problem = f"the {family.link.name} link can give a {family.name} component an impossible mean"
        raise UserError(place, problem, f"Use its {family.links[0].name} link.")
    if _takes(family) != _takes(first):
        problem = f"{first.name} is for {_takes(first)}, but {family.name} is for {_takes(family)}"
        raise UserError(place, problem, "Mix families that take the same kind of outcome.")


def _takes(family: Family) -> str:
    return "successes in trials" if family.counts_successes else family.support.description
