"""Models with made-up draws: a posterior is only arrays, so nothing here samples."""

from dataclasses import dataclass

import numpy as np
import pytest
import yaml

from bayescli.analysis.questions import answer_questions
from bayescli.errors import Located
from bayescli.model.fitted import Convergence, Fitted, Posterior
from bayescli.spec.reader import read_spec
from bayescli.spec.records import QuestionSpec
from bayescli.workflow.prepare import Prepared, prepare

ROWS = 60


def columns():
    rng = np.random.default_rng(1)
    row = np.arange(ROWS)
    return {
        "y": rng.lognormal(size=ROWS).round(3),
        "x": rng.uniform(1, 5, ROWS).round(3),
        "z": rng.normal(size=ROWS).round(3),
        "dose": row % 5 + 1,
        "n": row % 4 + 5,
        "k": rng.integers(0, 5, ROWS),
        "share": rng.uniform(0.1, 0.9, ROWS).round(3),
        "won": np.array(["no", "yes"])[rng.integers(0, 2, ROWS)],
        "arm": np.array(["a", "b", "b"])[row % 3],
        "vote": np.array(["left", "mid", "right"])[rng.integers(0, 3, ROWS)],
        "g": np.array([f"g{i}" for i in range(6)])[row // 10],
        "h": np.array([f"h{i}" for i in range(4)])[row % 4],
    }


def made_up_posterior(model, draws, seed, fixed):
    rng, blocks = np.random.default_rng(seed), {}
    for key, block in model.layout.items():
        shape = len(block.names), draws
        values = {
            "sd": rng.uniform(0.5, 1.2, shape),
            "cor": rng.uniform(0.2, 0.5, shape),
            "family": rng.uniform(0.3, 0.6, shape) + 3 * (key == "nu"),
            "threshold": np.sort(rng.normal(size=shape), axis=0),
            "steps": rng.dirichlet(np.ones(shape[0] or 1), draws).T,
        }.get(block.kind.replace("baseline weight", "steps"), rng.normal(0.2, 0.2, shape))
        for place, name in enumerate(block.names):
            values[place] = fixed.get(name, values[place])
        blocks[key] = values
    return Posterior(model.layout, blocks, {}, {"lp__": np.zeros((1, draws))})


@dataclass
class Study:
    prepared: Prepared
    fits: list

    @property
    def arguments(self):
        return self.prepared.spec, self.prepared.dataset, self.fits

    def __getitem__(self, name):
        return np.concatenate([fit.posterior.parameters[name] for fit in self.fits])

    def column(self, name):
        return self.prepared.model.table.columns[name].numbers

    def answers(self):
        return {answer.question.name.text: answer for answer in answer_questions(*self.arguments)}

    def ask(self, text):
        return answer_questions(*self.arguments, [QuestionSpec(Located("asked"), Located(text))])[0]

    def draws(self, text):
        return self.ask(text).draws


@pytest.fixture
def study(tmp_path):
    def build(formula, family="gaussian", *, draws=200, fixed=None, dataset=None, data=None, **keys):
        table = data or columns()
        lines = [",".join(table), *(",".join(map(str, row)) for row in zip(*table.values(), strict=True))]
        (tmp_path / "rows.csv").write_text("\n".join(lines) + "\n")
        spec = {"dataset": {"path": "rows.csv", **(dataset or {})}, "formula": formula, "family": family}
        (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec | keys, sort_keys=False))
        prepared = prepare(read_spec(tmp_path / "spec.yaml"))
        converged = Convergence(np.ones(1), *np.full((2, 1), draws))
        fits = [
            Fitted(model, made_up_posterior(model, draws, seed, fixed or {}), converged, None, ())
            for seed, model in enumerate(prepared.models)
        ]
        return Study(prepared, fits)

    return build
