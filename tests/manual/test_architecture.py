from manual.pages import ROOT, blocks


def test_the_term_that_is_shown_is_the_real_one():
    files = "cli/bayescli/terms/catalog/monotonic.py", "stan_templates/simplex.stan.jinja"
    source = "".join((ROOT / name).read_text(encoding="utf-8") for name in files)
    shown = blocks(ROOT / "docs/adding-a-term.md", "python", "jinja")
    assert len(shown) == 3
    assert all(" ".join(text.split()) in " ".join(source.split()) for text in shown)
