"""The Bayes factors in the report of a comparison."""

from collections.abc import Sequence

from bayescli.analysis.marginal_likelihood.records import Evidence
from bayescli.outputs.bayes_factors import HEADING, LEGEND, evidence_cells, findings, withheld
from bayescli.outputs.report.page import Callout, CellTable, PageBlock, Section


def evidence_part(evidence: Sequence[Evidence]) -> Section:
    return Section(HEADING, _blocks(evidence) if evidence else [])


def _blocks(evidence: Sequence[Evidence]) -> list[PageBlock]:
    reasons = withheld(evidence)
    warning = [Callout(False, "Some marginal likelihoods could not be estimated.", reasons)] * bool(reasons)
    return [*warning, *findings(evidence), CellTable(evidence_cells(evidence), note=LEGEND)]
