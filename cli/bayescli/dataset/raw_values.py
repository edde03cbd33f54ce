"""New rows hold final values, unless the user says otherwise. These checks find raw ones in their place.

A column that the spec changes is read both ways, and each reading is held against the dataset's final values.
"""

from typing import Literal

import numpy as np

from bayescli.dataset.loading import Dataset
from bayescli.dataset.numerals import parse_number
from bayescli.dataset.outline import Distribution, distribution_of
from bayescli.dataset.recoding import recode
from bayescli.dataset.table import Table
from bayescli.errors import UserError
from bayescli.language.values import Floats, Mask, Value

Verdict = Literal["raw", "final", "either"]

FAR = 1 / 3  # of the fitted range
# The share of rows by which one reading must fit better, and the variance allowed to a row just outside.
_CLEAR_SHARE, _CHANCE = 0.2, 0.8
_ALIKE, _UNLIKE = 1.36, 1.95  # Kolmogorov's distribution passes these with chances of 5% and 0.1%
_SAY_WHICH = (
    "If the values are as the data file has them, add --holds raw; if they are final, --holds final. "
    "In a spec's table, that is the key holds."
)


def changed_columns(dataset: Dataset) -> list[str]:
    """Those that recode or derive changes in place."""
    overwritten = (step.name for step in dataset.recipe.derivations if step.overwrites)
    return list(dict.fromkeys([*(name.text for name in dataset.spec.recode), *overwritten]))


def with_raw_as_faults(table: Table, dataset: Dataset, insist: bool = False) -> Table:
    """A column that could be either gets a note; or with `insist`, a fault too."""
    verdicts = _verdicts(table, dataset)
    is_raw, is_final = (kind in verdicts.values() for kind in ("raw", "final"))
    for name, verdict in verdicts.items():
        changes = f'the spec changes "{name}", and {table.name}'
        if verdict == "raw":
            problem = f"{changes} seems to hold it as it was before that{_ranges(table, dataset, name)}"
            table = table.with_fault(name, problem, _SAY_WHICH)
        elif verdict == "either" and (is_raw or (insist and not is_final)):
            table = table.with_fault(name, f"{changes} could hold it as it was before or after", _SAY_WHICH)
        elif verdict == "either" and not is_final:
            note = (
                f'The spec changes "{name}". In {table.name} that is taken to be done already. {_SAY_WHICH}'
            )
            table = table.with_column_notes({name: note})
    return table


def with_written_raw_as_faults(table: Table, dataset: Dataset) -> Table:
    """Made-up cases often leave the fitted range. So all of a column's values must lie far from it."""
    for name, verdict in _verdicts(table, dataset).items():
        own, final = table.columns[name], dataset.table.columns[name]
        if verdict == "raw" and own.kind == "number" and (_outside(own, final)[~own.missing] > FAR).all():
            problem = f'the spec changes "{name}", and {table.name} seems to hold it as it was before that'
            remedy = "Derive the new column under another name. If these are final values, add holds: final."
            table = table.with_fault(name, problem + _ranges(table, dataset, name), remedy)
    return table


def _verdicts(table: Table, dataset: Dataset) -> dict[str, Verdict]:
    """For the columns in which the two readings differ."""
    given, finals = table.sound_columns, dataset.table.sound_columns
    names = [name for name in changed_columns(dataset) if name in given and name in finals]
    if not names:
        return {}
    converted, found = _as_if_raw(table, dataset, names), dict[str, Verdict]()
    for name in names:
        own, other, final = given[name], converted.columns[name], finals[name]
        if name in converted.faults:
            found[name] = "final"
        elif own.kind == final.kind and (differs := _differs(own, other)).any():
            is_raw = _has_old_codes(own, name, dataset)
            found[name] = "raw" if is_raw else _by_range(own, other, final, differs)
            if found[name] == "either" and own.kind == other.kind == "number":
                found[name] = _by_distribution(own, other, distribution_of(dataset.table, name))
    return found


def _as_if_raw(table: Table, dataset: Dataset, names: list[str]) -> Table:
    for name, changes in dataset.spec.recode.items():
        if name.text in names:
            try:
                table = recode(table, name, changes, strict=False)
            except UserError as error:  # old values of another kind than the column's
                table = table.with_fault(name.text, error.problem, error.remedy)
    for step in dataset.recipe.derivations:
        if all(name in table for name in step.inputs):
            table = step.apply(table)
    return table


def _differs(own: Value, other: Value) -> Mask:
    if "label" in (own.kind, other.kind):
        own = own.as_labels()
        return ~own.missing & (own.numbers != other.as_labels().relevelled(own.levels).numbers)
    return ~own.missing & ~np.isclose(own.numbers, other.numbers, rtol=1e-9, atol=0)


def _has_old_codes(own: Value, name: str, dataset: Dataset) -> bool:
    """Numbers that recode leaves none of, even if they lie among the final ones."""
    if own.kind != "number" or any(step.name == name for step in dataset.recipe.derivations):
        return False
    pairs = [
        pair for key, changes in dataset.spec.recode.items() if key.text == name for pair in changes.items()
    ]
    olds = {parse_number(old.text) for old, _ in pairs} - {new and parse_number(new.text) for _, new in pairs}
    return bool(np.isin(own.numbers, [old for old in olds if old is not None]).any())


def _by_range(own: Value, other: Value, final: Value, differs: Mask) -> Verdict:
    as_final, as_raw = _outside(own, final), _outside(other, final)
    inside = as_final == 0
    if inside.any() and not differs[inside].any() and not own.is_categorical:
        return "raw"  # the steps only mend values that no final one is like, as pmin() does
    as_final, as_raw = as_final[differs], as_raw[differs]
    gain = (as_final > 0).mean() - (as_raw > 0).mean()
    far_gain = (as_final > FAR).mean() - (as_raw > FAR).mean()
    if max(far_gain, gain - np.sqrt(_CHANCE / len(as_final))) > _CLEAR_SHARE:
        return "raw"
    return "final" if gain < -_CLEAR_SHARE else "either"


def _by_distribution(own: Value, other: Value, final: Distribution | None) -> Verdict:
    """Where one range holds the other, enough rows still show which reading is spread as the dataset is."""
    if final is None or not final.count or not (known := ~own.missing & ~other.missing).any():
        return "either"
    as_final, as_raw = (final.distance(each.numbers[known]) for each in (own, other))
    noise, (nearer, farther) = np.sqrt(1 / known.sum() + 1 / final.count), sorted((as_final, as_raw))
    if farther < max(_UNLIKE * noise, _CLEAR_SHARE) or nearer > min(_ALIKE * noise, farther / 2):
        return "either"
    return "raw" if as_raw < as_final else "final"


@np.errstate(all="ignore")
def _outside(value: Value, final: Value) -> Floats:
    """How far each lies from the final values, in widths of their range. A gap or a new label: infinitely."""
    if final.kind == "label":
        return np.where(value.as_labels().relevelled(final.levels).missing, np.inf, 0)
    known = final.numbers[np.isfinite(final.numbers)]
    if value.kind == "label" or not len(known):
        return np.full(len(value.numbers), np.inf)
    beyond = np.maximum(known.min() - value.numbers, value.numbers - known.max())
    return np.where(value.missing, np.inf, np.where(beyond > 0, beyond / np.ptp(known), 0))


def _ranges(table: Table, dataset: Dataset, name: str) -> str:
    own, final = table.columns[name], dataset.table.columns[name]
    if own.kind != "number" or final.missing.all():
        return ""
    spans = [f"from {np.nanmin(x.numbers):.6g} to {np.nanmax(x.numbers):.6g}" for x in (own, final)]
    return f": it runs {spans[0]}, and the final values {spans[1]}"
