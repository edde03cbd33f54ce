"""A comparison for the terminal."""

from bayescli.analysis.comparison.records import Comparison
from bayescli.outputs.comparison.words import method_sentence, pareto_lines, table_cells, verdicts
from bayescli.outputs.text import aligned, section, sections


def comparison_summary(comparison: Comparison) -> str:
    return sections(
        section(method_sentence(comparison), aligned(table_cells(comparison))),
        section("Verdict", verdicts(comparison)),
        section("Checks", pareto_lines(comparison)),
        section("Notes", comparison.notes),
    )
