"""The ordinary coefficients as the exported program has them: an Intercept and a vector b for each predictor.

What is sampled is on the coordinates of the priors. The predictors read the columns as they are in the data,
with the coefficients as they are reported.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from bayescli.factored_matrix import FactoredMatrix
from bayescli.immutable import immutable
from bayescli.language.stan import Code, number
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks, Layout, ParameterBlock
from bayescli.parameters.prior import WIDTH
from bayescli.stan import declarations
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, Start, render
from bayescli.stan.readable import ReadableRows
from bayescli.terms.base import TermDesign
from bayescli.terms.catalog.coefficients import Coefficients, shrunk_coefficients
from bayescli.terms.coefficient_priors import CoefficientBlock


@immutable
class _Own:
    """One predictor's places in the whole of b. `ending` is that of its variables' names."""

    key: str
    ending: str
    intercept: int | None
    slopes: range

    def name(self, stem: str) -> str:
        return stem + self.ending


@immutable(eq=False)
class NamedCoefficients:
    term: Coefficients
    layout: Layout

    @property
    def block(self) -> CoefficientBlock:
        return self.term.block(self.layout)

    @cached_property
    def _parts(self) -> dict[str, _Own]:
        found = {}
        for key, places in self.term.places.items():
            has_intercept = bool(places) and not self.term.columns[key][0][0].factors
            has_intercept = has_intercept and not self.block.to_original[places[1:], places[0]].any()
            suffix = self.term.predictors[key].namespace.suffix
            ending = suffix if key == f"mu{suffix}" else f"_{key}"
            found[key] = _Own(key, ending, places[0] if has_intercept else None, places[has_intercept:])
        return found

    @property
    def places(self) -> list[tuple[str, int | None]]:
        """Each coefficient's variable as it is reported, and its position there unless it is a number."""
        found: list[tuple[str, int | None]] = []
        for own in self._parts.values():
            found += [(own.name("Intercept"), None)] * (own.intercept is not None)
            found += [(own.name("b"), position) for position in range(len(own.slopes))]
        return found

    @property
    def names(self) -> dict[str, str]:
        """For the variables of shrinkage priors."""
        stems = ("local", "global", "slab", "R2", "shares", "scales", "shrunk", "z_b")
        shrunk = (place for place, prior in enumerate(self.block.priors) if prior.shrinks)
        return {f"{stem}_{place + 1}": stem.removesuffix("_b") + "_b" for place in shrunk for stem in stems}

    def summands(self, key: str, design: TermDesign, data: ReadableRows) -> Iterator[Code]:
        own, steady = self._parts[key], self.term.steady[key]
        if first := int(own.intercept is not None):
            yield Code(own.name("Intercept"))
        if not (count := steady - first):
            return
        b = own.name("b") + f"[1:{count}]" * (count < len(own.slopes))
        label = "columns: " + ", ".join(name for _, name in self.term.columns[key][first:steady])
        if isinstance(design.values, FactoredMatrix):
            yield _sparse_product(design.values, slice(first, steady), own.name("X"), b, data)
        else:
            yield data.numbers(own.name("X"), design.values[:, first:steady], label) * Code(b)

    def fragments(self, designs: dict[str, TermDesign], program: ProgramContext) -> Iterator[Fragment]:
        shifts: dict[str, list[tuple[str, Sequence[int]]]] = {}
        for number_, places in enumerate(self.block.rising, 1):
            if self.places[places[0]][1] is not None:
                start = {f"rising_{number_}": declarations.part_of("b", list(places))}
                yield render("export/rising", {}, start, name=f"rising_{number_}", size=len(places))
        for key, own in self._parts.items():
            if own.intercept is not None:
                yield self._intercept(own, program)
            if own.slopes:
                yield from self._slopes(own, designs[key], program)
            predictor, shift = self.term.predictors[key], self.block.shift[own.slopes]
            centre = shift if own.intercept is None else -self.block.to_original[own.intercept, own.slopes]
            data = {own.name("X_centre"): centre} if centre.any() else {}
            if self._is_mixed(own):
                data[own.name("b_from_centred")] = self.block.to_original[np.ix_(own.slopes, own.slopes)]
            product = f"{own.name('X_centre')} * {self._sampled_slopes(own)}"
            yield render(
                "export/uncentring", data, own=own, size=len(own.slopes), product=product,
                centred=centre.any(), mixed=self._is_mixed(own),
            )  # fmt: skip
            if predictor.intercept_block and shift.any():
                shifts.setdefault(predictor.intercept_block, []).append((product, predictor.absorbed_by))
        for key, products in shifts.items():
            yield render("export/absorbed", {}, key=key, size=len(self.layout[key].names), products=products)

    def _is_mixed(self, own: _Own) -> bool:
        return not np.array_equal(
            self.block.to_original[np.ix_(own.slopes, own.slopes)], np.eye(len(own.slopes))
        )

    def _sampled_slopes(self, own: _Own) -> str:
        return own.name("b") + "_centred" * self._is_mixed(own)

    def _sampled_intercept(self, own: _Own) -> str:
        return own.name("Intercept") + "_centred" * bool(
            self.block.to_original[own.intercept, own.slopes].any()
        )

    def _intercept(self, own: _Own, program: ProgramContext) -> Fragment:
        assert own.intercept is not None
        block, name, place = self.block, self._sampled_intercept(own), own.intercept
        remark = ", ".join(filter(None, [block.names[place], block.remarks[place]]))
        program.add_prior(remark, name, [block.priors[place]])
        earlier = [low for places in block.rising for low, high in pairwise(places) if high == place]
        above = [
            self._sampled_intercept(other) for other in self._parts.values() if other.intercept in earlier
        ]
        scale = self._scales([place], np.ones(1))[0]
        offset = round(block.start[place], 1 - int(np.floor(np.log10(scale))))
        affine = [f"offset={number(offset)}"] * bool(offset) + [f"multiplier={number(scale)}"] * bool(
            scale != 1
        )
        declared = declarations.scalar(
            name, block.priors[place], above="".join(above), affine=", ".join(affine)
        )
        return replace(declared, start={name: lambda point: point["b"][place, 0] for name in declared.start})

    def _slopes(self, own: _Own, design: TermDesign, program: ProgramContext) -> Iterator[Fragment]:
        whole, name, first = self.block, self._sampled_slopes(own), own.slopes.start
        part, computed = slice(first, own.slopes.stop), dict[str, Sequence[int]]()
        block = ParameterBlock(
            name,
            whole.kind,
            whole.names[part],
            whole.start[part],
            whole.priors[part],
            remarks=whole.remarks[part],
        )
        program.add_priors(name, block, range(len(own.slopes)))
        shrunk = [place for place in own.slopes if whole.priors[place].shrinks]
        for key in dict.fromkeys(whole.priors[place].key for place in shrunk):
            together = [place for place in shrunk if whole.priors[place].key == key]
            yield from shrunk_coefficients(whole, together, self.term.predictors[own.key], program)
            computed[f"shrunk_{together[0] + 1}"] = [place - first for place in together]
        for number_, places in enumerate(whole.rising, 1):
            for n, place in enumerate(places, 1):
                if place in own.slopes:
                    computed[f"rising_{number_}[{n}:{n}]"] = [place - first]
        scales = self._scales(own.slopes, _spreads(design.values)[-len(own.slopes) :])
        guides = {"offset": block.start} if block.start.any() else {}
        guides["multiplier"] = _one_digit(scales / np.sqrt(len(scales)))
        names = {kind: own.name(f"b_{kind}") for kind in guides}
        declared = declarations.vector(block, computed, names)
        if any(used in declared.blocks["parameters"] for used in names.values()):
            data = {names[kind]: values for kind, values in guides.items()}
            yield render("export/guides", data, names=names.values(), size=len(scales))
        yield replace(
            declared, start={k: partial(_of_part, f, name, part) for k, f in declared.start.items()}
        )

    def _scales(self, places: Sequence[int], spreads: Floats) -> Floats:
        """About how large each is likely to be, so that Stan's random starts are in the data's units."""
        priors = [self.block.priors[place] for place in places]
        sizes = np.array([prior.spread / WIDTH for prior in priors])
        stated = np.array([bool(prior.key) for prior in priors])
        sizes = np.where(stated, np.minimum(sizes, 1 / spreads), sizes)
        return _one_digit(np.where(sizes > 0, sizes, 1))


def _of_part(start: Start, name: str, part: slice, point: Blocks) -> object:
    return start({name: point["b"][part]})


def _one_digit(values: Floats) -> Floats:
    return np.array([float(f"{value:.1g}") for value in values])


def _spreads(matrix: Floats) -> Floats:
    """Each column's root mean square, or 1 if it is all 0."""
    if isinstance(matrix, FactoredMatrix):
        matrix = matrix.sparse()
    squares = (matrix * matrix).mean(axis=0)
    return np.sqrt(np.where(squares > 0, squares, 1))


def _sparse_product(matrix: FactoredMatrix, columns: slice, name: str, b: str, data: ReadableRows) -> Code:
    sparse = matrix.sparse()[:, columns]
    sparse.eliminate_zeros()
    sparse.sort_indices()
    count, about = (
        sparse.nnz,
        f"the entries of {name} that are not 0, row after row. It has a column for each b",
    )
    arrays = (
        data.declare(f"vector[{count}]", f"{name}_values", sparse.data, about),
        data.declare(f"array[{count}] int", f"{name}_columns", sparse.indices + 1, "each entry's column"),
        data.declare("array[N + 1] int", f"{name}_starts", sparse.indptr + 1, "each row's first entry"),
    )
    return Code(f"csr_matrix_times_vector(N, {sparse.shape[1]}, {', '.join(arrays)}, {b})", per_row=True)
