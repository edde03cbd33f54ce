"""bayescli explain"""

from pathlib import Path

import click

from bayescli.commands import options
from bayescli.commands.console import say


@click.command()
@options.spec
@click.option("--stan", is_flag=True, help="Also show the Stan program that export writes.")
def explain(path: Path, stan: bool) -> None:
    """Check a spec and show its model, without sampling.

    Shows the rows used, the equation, and every prior, the defaults too.

    \b
    Examples:
      bayescli explain cars.yaml
      bayescli explain cars.yaml --stan
    """
    from bayescli.workflow.specs import load_spec

    spec = load_spec(path)
    from bayescli.model.export import exported
    from bayescli.outputs.document import model_part, rows_part
    from bayescli.outputs.equation import equation_lines
    from bayescli.outputs.terminal import opening_lines, prior_lines
    from bayescli.outputs.text import section, sections
    from bayescli.workflow.prepare import prepare

    prepared = prepare(spec)
    model, completion = prepared.model, prepared.completion
    rows = rows_part(prepared.dataset, model, completion.dropped, completion.imputed, completion.count)
    document = {**model_part(spec, model), "rows": rows}
    text = sections(
        opening_lines(document),
        section("Notes", prepared.notes),
        section("Equation", equation_lines(model)),
        section("Priors", prior_lines(document)),
        section(
            "Questions",
            [f"{q.name.text}: {' '.join(q.ask.text.split())}" for q in spec.questions if not q.hide],
        ),
        section("Stan program", exported(model).program.code.splitlines() if stan else [], is_code=True),
    )
    say(text)
