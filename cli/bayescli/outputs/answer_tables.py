"""The answers as tables for a paper."""

from bayescli.outputs.findings import Document
from bayescli.outputs.paper import Written, paper_files
from bayescli.outputs.results_table import warnings_of
from bayescli.outputs.worded import Worded, answer_rows

_MOST_ROWS = 40  # about a page


def answers_files(spec_name: str, document: Document) -> dict[str, bytes]:
    """A longer answer is a curve or a list of cases, which questions.csv serves better."""
    tables = []
    for name in (name for name, cells in document["questions"].items() if len(cells) <= _MOST_ROWS):
        answer = Worded.of(name, document)
        rows, labels, notes = answer_rows(answer)
        source = (
            f"From the {'priors alone' if document['prior_only'] else 'posterior'}: {answer.asked['ask']}."
        )
        notes = [*warnings_of(document), source, *notes]
        tables.append(Written(answer.title, rows, notes, answer.title, f"{spec_name}-answer-{name}", labels))
    return paper_files("answers", tables) if tables else {}
