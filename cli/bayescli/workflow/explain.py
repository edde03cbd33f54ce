"""How a spec is understood, in words."""

from bayescli.model.program import plain_program
from bayescli.outputs.document import model_part, rows_part
from bayescli.outputs.equation import equation_lines
from bayescli.outputs.terminal import opening_lines, prior_lines
from bayescli.outputs.text import section, sections
from bayescli.spec.records import Spec
from bayescli.workflow.prepare import prepare


def explanation(spec: Spec, stan: bool) -> str:
    prepared = prepare(spec)
    model, completion = prepared.model, prepared.completion
    rows = rows_part(prepared.dataset, model, completion.dropped, completion.imputed, completion.count)
    document = {**model_part(spec, model), "rows": rows}
    return sections(
        opening_lines(document),
        section("Notes", prepared.notes),
        section("Equation", equation_lines(model)),
        section("Priors", prior_lines(document)),
        section("Questions", [f"{q.name.text}: {' '.join(q.ask.text.split())}" for q in spec.questions]),
        section("Stan program", plain_program(model).code.splitlines() if stan else [], is_code=True),
    )
