"""What every term, family and likelihood must meet. A new one needs only a line in examples/."""

import json
from dataclasses import fields, replace
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest

from bayescli.engine_records import Draws, Program
from bayescli.engines.embedded import Embedded
from bayescli.errors import UserError
from bayescli.families.catalog import family_names
from bayescli.fitting.tuning.tuner import tune
from bayescli.language.nodes import Call
from bayescli.model.fitted import Attempt, Convergence, Fitted
from bayescli.model.joint import joint_classes
from bayescli.model.likelihoods import likelihood_classes
from bayescli.model.model import Learned
from bayescli.model.prediction.checks import group_columns
from bayescli.model.program import assemble, observation_model, plain_program, point_of, posterior_of
from bayescli.outputs.equation import equation_lines
from bayescli.outputs.report.mathematics import model_lines
from bayescli.terms.catalog import encodings, term_classes
from bayescli.terms.smooth_bases import ThinPlate
from bayescli.workflow.ask import ask
from bayescli.workflow.predict import predict_table
from bayescli.workflow.stored import records
from bayescli.workflow.stored.model_file import open_fit, save_fit
from bayescli.workflow.stored.saved import Saved
from components.examples import MODELS, build, columns_for
from modelling import model_of, prepared_of


def points_near(centre, count=3, spread=0.4):
    return centre + spread * np.random.default_rng(1).standard_normal((count, len(centre)))


def numpy_log_likelihood(model, built, point):
    """From the parameters as they are reported, and the columns as users gave them."""
    variables = {name: value[None, None] for name, value in built.constrain(point).items()}
    posterior = posterior_of(model, built.program, Draws(variables, {"lp__": np.zeros((1, 1))}))
    return model.log_likelihood(model.rows, posterior.blocks).sum()


def in_plain_terms(plain, variables, model=None):
    values = dict(variables)
    for name in plain.program.start:
        kind, _, number = name.rpartition("_")
        if kind == "z_b":
            values[name] = values[f"shrunk_{number}"] / values[f"scales_{number}"]
        elif kind == "z" and number.isdigit():
            root = values.get(f"root_{number}", np.diag(values[f"sd_{number}"]))
            effects = (values[f"r_{number}"].T / values.get(f"level_scales_{number}", 1)).T
            values[name] = np.linalg.solve(root, effects.reshape(len(effects), -1).T).T.reshape(effects.shape)
    for piece, positions in _pieces(plain.program.code):
        values[piece] = values[piece.split("_part_")[0]][positions]
    for effects in model.effects if model else ():
        if (own := effects.unlinked(point_of(model, variables))) is not None:
            values[effects.key("z")] = own
    return plain.unconstrain({name: values[name] for name in plain.program.start})


def _pieces(code):
    """Reads lines such as `b[{1, 3}] = b_part_1;`."""
    for line in code.splitlines():
        if "] = " in line and "_part_" in line:
            index = line[line.index("[") + 1 : line.index("]")].strip("{}")
            ends = [int(end) for end in index.replace(":", ",").split(",")]
            yield (
                line.split(" = ")[1].rstrip(";"),
                np.array(range(ends[0], ends[1] + 1) if ":" in index else ends) - 1,
            )


def derivatives(function, point, step=1e-6):
    return np.array(
        [(function(point + e) - function(point - e)) / (2 * step) for e in step * np.eye(len(point))]
    )


@cache
def sampled_example(name):
    prepared = prepared_of(columns_for(name), *MODELS[name])
    return prepared, some_posterior(prepared.model)


def some_draws(model):
    return some_posterior(model).blocks


def some_posterior(model):
    """As they are reported, from near the start."""
    plain = Embedded(plain_program(model))
    points = points_near(plain.unconstrain(plain.program.start), spread=0.02)
    each = [plain.constrain(point) for point in points]
    variables = {name: np.array([[values[name] for values in each]]) for name in each[0]}
    return posterior_of(model, plain.program, Draws(variables, {"lp__": np.zeros((1, len(each)))}))


def test_every_registered_component_has_an_example():
    models = [build(name) for name in MODELS]
    used = {type(component) for model in models for component in model.components}
    assert {*term_classes(), *likelihood_classes(), *joint_classes()} <= used
    assert {outcome.family.name for model in models for outcome in model.outcomes} >= set(family_names())
    nodes = [node for model in models for p in model.predictors.values() for node in p.expansion.variables()]
    assert set(encodings()) <= {node.function for node in nodes if isinstance(node, Call)}


@pytest.mark.parametrize("name", MODELS)
def test_blocks_are_well_formed_and_every_start_is_possible(name):
    model = build(name)
    for key, block in model.layout.items():
        assert (block.key, len(block.start)) == (key, len(block.names))
        assert len(block.priors) == (1 if block.shared_name else len(block.names) * block.main)
        assert "{name}" in block.advice
    plain, starts = assemble(model, observation_model(model), None)
    built = Embedded(plain)
    for move in [dict, *(move for each in model.components for move in each.other_starts(model.layout))]:
        point = move(model.start)
        assert {key: value.shape for key, value in point.items()} == {
            k: v.shape for k, v in model.start.items()
        }
        assert built.density(built.unconstrain({k: start(point) for k, start in starts.items()}))[0] > -np.inf


@pytest.mark.parametrize("name", MODELS)
def test_what_was_learned_is_plain_data_and_replays_on_a_few_rows(name, monkeypatch):
    monkeypatch.setattr(records, "WITHHELD", {})  # the fitted rows' likelihood needs their measurements
    monkeypatch.delattr(ThinPlate, "as_saved")  # and a surface's knots
    prepared, posterior = sampled_example(name)
    model, draws, some = prepared.model, posterior.blocks, np.array([70, 3, 41, 8, 3])
    packer = records.Packer()
    root = packer.pack(Learned(*(getattr(model, field.name) for field in fields(Learned))))
    loaded = records.Unpacker(json.loads(json.dumps(packer.entries)), packer.numbers()).unpack(root)
    if model.independent:
        wanted = model.log_likelihood(model.rows, draws)[:, some]
    else:  # A row cannot come twice, and its density is given the other rows that are there.
        wanted = model.log_likelihood(model.rows.take(some := some[:-1]), draws)
    replayed = loaded.log_likelihood(loaded.read(model.table.take(some).without_empty_levels()), draws)
    np.testing.assert_allclose(replayed, wanted, equal_nan=False)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_fit_holds_no_column_and_predicts_the_same_elsewhere(name, tmp_path):
    (prepared, posterior), columns = sampled_example(name), columns_for(name)
    model, checks = prepared.model, Convergence(*np.ones((3, len(prepared.model.names))))
    fit = Fitted(model, posterior, checks, Program("", {}, {}), (Attempt(1, 0.8, 10, 1),))
    save_fit(beside := Saved.of(prepared, [fit]), tmp_path / "here.nc")
    alone, rows = (
        open_fit((tmp_path / "here.nc").rename(tmp_path / "there.nc")),
        model.table.take([70, 3, 41, 8]),
    )

    content = (tmp_path / "there.nc").read_bytes()
    unlabelled = (np.asarray(own) for key, own in columns.items() if key not in group_columns(model))
    for column in (np.unique(own) for own in unlabelled if own.dtype == float):
        if len(column := column[column % 1 > 0]) > 20:
            assert (
                np.mean([x.tobytes() in content or repr(float(x)).encode() in content for x in column]) < 0.2
            )

    assert alone.model.names == model.names
    if name == "surface":  # its knots are rows
        with pytest.raises(UserError, match="needs the rows that the model was fitted to"):
            predict_table(alone, rows)
        return
    mean = f'expected(new, outcome = "{model.outcomes[-1].name}")'
    if model.outcomes[-1].has_mean:
        np.testing.assert_array_equal(*(ask(each, mean, {"new": rows}).draws for each in (alone, beside)))
    if not model.independent:
        with pytest.raises(UserError, match="needs the rows that the model was fitted to"):
            predict_table(alone, rows)
        return
    found, wanted = (predict_table(each, rows) for each in (alone, beside))
    np.testing.assert_equal((found.columns, found.notes), (wanted.columns, wanted.notes))
    assert np.isfinite([*found.columns.values()]).any()


@pytest.mark.parametrize("name", MODELS)
def test_the_equation_shows_every_predictor(name):
    model = build(name)
    lines = [ElementTree.fromstring(f"<math>{''.join(line)}</math>") for line in model_lines(model)]
    texts = " ".join(equation_lines(model)), "".join(text for line in lines for text in line.itertext())
    nodes = [node for predictor in model.predictors.values() for node in predictor.expansion.variables()]
    assert all(column.name in text for text in texts for node in nodes for column in node.names())


@pytest.mark.parametrize(
    "name",
    [name for name, example in MODELS.items() if not any(example[2:3]) and "50 + x" not in str(example)],
)
@pytest.mark.slow
def test_under_default_priors_a_predictors_unit_changes_no_fit(name):
    def at_the_mode(columns):
        model = model_of(columns, *MODELS[name])
        return model.log_likelihood(model.centred, tune(model, np.random.default_rng(1)).point)

    columns = columns_for(name)
    np.testing.assert_allclose(
        at_the_mode(columns | {"x": 1e4 * columns["x"]}), at_the_mode(columns), atol=0.01, equal_nan=False
    )


def assert_one_finite_value(gaps, tolerance):
    assert np.isfinite(gaps).all()
    np.testing.assert_allclose(gaps, gaps[0], atol=tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_stan_and_numpy_have_one_likelihood(name):
    model = build(name)
    plain, priors = (Embedded(plain_program(replace(model, prior_only=only))) for only in (False, True))
    # Small where the mean must be kept within its range.
    spread = 0.02 if any(outcome.family.link_overreaches for outcome in model.outcomes) else 0.4
    gaps = [
        plain.density(point)[0] - priors.density(point)[0] - numpy_log_likelihood(model, plain, point)
        for point in points_near(plain.unconstrain(plain.program.start), spread=spread)
    ]
    assert_one_finite_value(gaps, 1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_speed_ups_leave_the_posterior_as_it_was(name):
    model = build(name)
    plain, tuned = Embedded(plain_program(model)), tune(model, np.random.default_rng(1))

    def to_plain(point):
        return in_plain_terms(plain, tuned.built.constrain(point), model)

    gaps = []
    for point in points_near(tuned.found[0].position):
        value, gradient = tuned.built.density(point)
        gaps.append(
            value - plain.density(to_plain(point))[0] - np.linalg.slogdet(derivatives(to_plain, point))[1]
        )
        slopes = derivatives(lambda moved: tuned.built.density(moved)[0], point)
        np.testing.assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-4, equal_nan=False)
    # Marginal likelihoods rest on the constant too.
    assert_one_finite_value([*gaps, -tuned.target.tuning.log_jacobian], 1e-5)


@pytest.mark.parametrize("name", ["interactions", "slopes", "nested", "smooth", "monotonic", "merged rows"])
def test_the_tuned_program_reads_fewer_rows(name):
    model = build(name)
    assert tune(model, np.random.default_rng(1)).built.program.data["N"] < len(model.rows)


@pytest.mark.parametrize("name", ["crossed", "crossed slopes"])
def test_crossed_terms_are_preconditioned_and_the_smaller_made_dense(name):
    data = tune(build(name), np.random.default_rng(1)).built.program.data
    assert "extra_scale" in data
    assert "group_2" not in data
