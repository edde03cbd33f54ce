"""The YAML and the commands that the manual shows."""

import re
import shlex

import pytest
import yaml

from bayescli.spec.reader import read_spec
from manual.pages import PAGES, ROOT, SPECS, WALKTHROUGHS, blocks, name

BASE = "dataset: data.csv\nformula: y ~ x\npriors: {sigma: exponential(1)}\n"
EXCERPT = re.compile(r"# (specs/\S+\.yaml)\n")


def examples(wanted, pages=PAGES):
    return [
        pytest.param(text, id=f"{name(page)}-{number}")
        for page in pages
        for number, text in enumerate(blocks(page, "yaml"), 1)
        if wanted(text)
    ]


def is_workflow(text):
    return re.search(r"^(jobs:|\s*- (run|uses|name):)", text, re.MULTILINE)


def runs_on_shipped_data(text):
    source = re.search(r"^(?:dataset|extends): ([\w./]+)$", text, re.MULTILINE)
    return source and (SPECS / source[1]).exists()


def holds(whole, part):
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part


def without_numbers(text):
    return " ".join(re.sub(r"-?\d[\d,.]*", "0", text).split())


@pytest.mark.parametrize("text", examples(lambda text: not is_workflow(text)))
def test_yaml_is_part_of_a_valid_spec(specs, text):
    base = yaml.safe_load(text).get("extends")
    if not (specs / (base or "base.yaml")).exists():
        (specs / (base or "base.yaml")).write_text(BASE)
    (specs / "shown.yaml").write_text(text if base else f"extends: base.yaml\n{text}", encoding="utf-8")
    assert read_spec(specs / "shown.yaml").formulas


@pytest.mark.parametrize("text", examples(EXCERPT.match))
def test_an_excerpt_is_in_the_spec_that_it_names(text):
    assert holds(yaml.safe_load((ROOT / EXCERPT.match(text)[1]).read_bytes()), yaml.safe_load(text))


@pytest.mark.parametrize("text", examples(runs_on_shipped_data))
@pytest.mark.slow
def test_a_whole_spec_fits(bayescli, specs, text):
    (specs / "shown.yaml").write_text(text, encoding="utf-8")
    assert "passed its checks" in bayescli("fit", "specs/shown.yaml", "--no-plots").stdout


@pytest.mark.usefixtures("specs")
@pytest.mark.parametrize("page", WALKTHROUGHS, ids=name)
def test_commands_run_in_order_and_start_as_shown(bayescli, page):
    shown = [
        text.splitlines() for text in blocks(page, "sh", "console") if re.match(r"(\$ )?bayescli ", text)
    ]
    assert shown
    for command, *output in shown:
        printed = bayescli(*shlex.split(command.removeprefix("$ "))[1:]).stdout
        # Later lines may depend on the draws, which differ between machines.
        assert without_numbers(printed).startswith(without_numbers("".join(output[:1]))), command
