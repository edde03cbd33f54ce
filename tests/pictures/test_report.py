"""report.html, as text and in a browser."""

import base64
import re
import shutil
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest

from bayescli.outputs.document import results_document
from bayescli.outputs.plots.gallery import fit_pictures
from bayescli.outputs.report import fit_report
from bayescli.outputs.report.mathematics import model_lines
from bayescli.outputs.terminal import fit_summary
from bayescli.workflow.stored.cache import record_of
from pictures.reading import texts_of
from projects import write_spec

SCRIPT = "<script>document.title = 'ran'</script>"
SPEC = {
    "title": SCRIPT,
    "formula": "y ~ x + long + awkward",
    "newdata": {"rows": {"grid": {"x": [5], "long": "all", "awkward": ["<script>alert(1)</script>"]}}},
    "questions": {
        "spread": "sigma",
        "high": "sigma > 1.5",
        "W" * 90: {"ask": "expected(rows)", "title": "W" * 90},
    },
    "report": {"summary": f"In short,\nx matters.\n\n{SCRIPT}", "rope": 0.1},
    "plots": {"labels": {"x": "awkward"}},
}
VIEWS = [(320, "screen"), (390, "screen"), (1280, "screen"), (660, "print")]
SECTIONS = [
    "Answers",
    "Can it be trusted?",
    "Effects",
    "Estimates",
    "Model",
    "Data",
    "Stan program",
    "How to reproduce it",
]


def reported(fits, change=None, **keys):
    results = fits.results(**keys)
    pictures, document = fit_pictures(results), results_document(results, record_of(fits.prepared(**keys)))
    if change:
        change(document)
    return fit_report(results, pictures, document), results, pictures


@pytest.fixture(scope="module")
def report(fits):
    return reported(fits, **SPEC)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def test_answers_come_first_as_sentences(report):
    html, results, _ = report
    assert re.findall("<h2>(.*)</h2>", html) == SECTIONS
    spread = results.answers[0].summary
    written = re.search(r"The estimate is ([\d.]+), with probability 95% of lying between ([\d.]+) and", html)
    assert [*map(float, written.groups())] == pytest.approx([spread.median[0], spread.lower[0]], abs=0.005)
    assert "The probability that sigma &gt; 1.5 is" in html


def test_it_holds_every_picture_as_it_is_on_disk(report):
    html, _, pictures = report
    held = [base64.b64decode(text) for text in re.findall(r'src="data:image/png;base64,([^"]+)"', html)]
    assert sorted(held) == sorted(picture.render("png") for picture in pictures)


def test_users_text_stays_text(report):
    assert "<script" not in report[0]
    assert "&lt;script&gt;alert(1)" in report[0]


def test_failed_sampling_is_said_before_any_answer(fits):
    problem = {"finding": "12 draws diverged.", "advice": "Use firmer priors.", "imputation": None}
    html, *_ = reported(
        fits, lambda d: d["diagnostics"]["problems"].append(problem), questions={"s": "sigma"}
    )
    assert html.index("Sampling failed") < html.index("<h2>Answers")
    assert "Use firmer priors." in html


def plain(fits, change=None, **keys):
    """With no pictures, which take most of the time."""
    results = fits.results(**keys)
    document = results_document(results, record_of(fits.prepared(**keys)))
    if change:
        change(document)
    return fit_report(results, [], document), results


def text_of(html, tag="header"):
    return " ".join(unescape(re.sub("<[^>]*>", " ", html.split(f"<{tag}>")[1].split(f"</{tag}>")[0])).split())


ARMS = {
    "newdata": {"fine": {"grid": {"x": {"from": 0, "to": 10, "points": 101}, "arm": "all"}}},
    "questions": {
        "curve": "expected(fine)",
        "slope": {"ask": "x", "label": "Points for each dose"},
        "loss": {"ask": "0.009 * (x > 0.5) / 0.3 * (sigma > 1.1)", "format": "dollar", "estimate": "mean"},
    },
}


def test_short_answers_lead_unless_others_are_named(fits):
    html, results = plain(fits, **ARMS)
    first = re.search(r"Slope Points for each dose (\S+) 95% interval (\S+) to (\S+)", text_of(html))
    slope = results.answers[1].summary
    assert [*map(float, first.groups())] == pytest.approx([*slope.all_quantiles[:3, 0]], abs=0.001)
    assert "Curve" not in text_of(html) and "lowest" not in text_of(html, "main")
    first = text_of(plain(fits, lambda d: d["asked"]["curve"].update(lead=True), **ARMS)[0])
    assert "Slope" not in first and "x = 5, arm = treated" in first and "6 of its 202 values" in first


def test_a_lone_contrast_says_what_it_compares(fits):
    html, _ = plain(fits, questions={"noise": "sigma", "gain": "contrast(means(arm), arm)"})
    assert re.search(r"expected y.* arm = treated - control [12]\.\d+ 95%", text_of(html))


def test_a_small_mean_keeps_its_digits(fits):
    def change(document):
        document["questions"]["loss"][0].update(mean=0.009, sd=0.4, median=0, mad_sd=0, lower=0, upper=0.11)

    html, _ = plain(fits, change, **ARMS)
    assert "$0.00900 on average; 95% interval $0 to $0.11" in text_of(html)


def test_with_no_questions_the_effects_lead_as_ratios(fits):
    html, results = plain(fits, formula="won ~ x + arm", family="bernoulli")
    odds = re.search(r"Odds ratio Multiplies the odds of won.*? x, per unit (\S+)", text_of(html))[1]
    assert float(odds) == pytest.approx(np.exp(np.median(results.draws_of("x"))), abs=0.006)
    assert "arm: treated against control" in text_of(html) and "Intercept" not in text_of(html)


def check(name, about):
    return {"name": name, "about": about, "passed": False, "outcome": None, "finding": "Off.", "try": "a: b"}


def swayed(name):
    return {"name": name, "verdict": "strong prior, weak data", "most_sensitive_to": "slopes"}


@pytest.mark.parametrize(
    ("change", "is_affected", "words"),
    [
        ({}, False, "Sampling passed"),
        ({"checks": [check("shape", "x")]}, True, "misses a pattern in the outcome along x."),
        ({"checks": [check("extrapolation", "slope")]}, True, 'do not reach the cases behind "Slope"'),
        ({"checks": [check("extrapolation", "curve")]}, False, "Only answers further down"),
        ({"sensitivity": [swayed("slope")]}, True, 'The priors sway "Slope"'),
        ({"sensitivity": [swayed("sigma")]}, True, "and may sway these answers"),
        (
            {"sensitivity": [swayed("sigma"), *({"name": x, "verdict": ""} for x in ("slope", "loss"))]},
            False,
            "but not these answers",
        ),
    ],
)
def test_one_verdict_says_whether_the_leading_answers_are_affected(fits, change, is_affected, words):
    html, _ = plain(fits, lambda d: d.update({"checks": [], "sensitivity": [], **change}), **ARMS)
    assert html.split("</header>")[0].count('class="verdict') == 1
    assert ("with caution" in text_of(html)) == is_affected and words in text_of(html)


def test_it_stands_alone(fits):
    dataset = {"path": "rows.csv", "filter": "x > 0.5", "derive": {"far": "ifelse(x == max(x), 90, x)"}}
    regions = {"rows": {"region": ["region 1", "Atlantis"], "far": 3}, "groups": "new"}
    grid = {"grid": {"far": {"from": 1, "to": 9, "points": 2_001}, "region": ["region 1"]}}
    html, results = plain(
        fits,
        dataset=dataset,
        formula="y ~ far + (1 | region)",
        newdata={"regions": regions, "grid": grid},
        questions={"slope": {"ask": "far", "lead": True}, "r": "expected(regions)", "g": "expected(grid)"},
    )
    table, text = results.fits[0].model.table, text_of(html, "main")
    far = table.columns["far"].numbers.argmax()
    assert "enough to change these answers" in text_of(html)
    assert re.search(rf" {table.source_rows[far]} [\d.]+ {table.columns['y'].numbers[far]:g} 90 region", text)
    assert "Filter x > 0.5" in text and 'No data for region "Atlantis"' in text
    assert "The first 2,000 of 2,001 rows" in text
    assert html.split("<details>")[1].split("</details>")[0].count("<tr>") == 2_001
    assert set(re.findall(r"\w+\.(?:csv|json|stan|nc)\b", text)) == {"rows.csv"}


def test_dropped_rows_are_counted_and_svg_is_embedded(fits):
    html, *_ = reported(fits, formula="y ~ gappy", report={"image": "svg"})
    assert "24 (gappy: 24)" in html
    assert "data:image/svg+xml" in html and "data:image/png" not in html


@pytest.mark.parametrize(
    ("keys", "lines"),
    [
        (
            {"formula": "y ~ x + (1 | site)"},
            ["yi∼Normal(μi,σ)", "μi=β1+β2xi+usite[i]", "usite∼Normal(0,sd(Intercept|site))"],
        ),
        (
            {"formula": "visits | trials(tries) ~ 1", "family": "binomial"},
            ["visitsi∼Binomial(triesi,μi)", "logit(μi)=β1"],
        ),
        ({"formula": ["y ~ 1", "sigma ~ x"]}, ["yi∼Normal(μi,σi)", "μi=β1", "log(σi)=β2+β3xi"]),
        (
            {"formula": "rating ~ x", "family": "cumulative"},
            ["ratingi∼Cumulative(μi,τ)", "logit(Pr(ratingi≤k))=τk−μi", "μi=β1xi"],
        ),
    ],
)
def test_the_mathematics_says_the_model(fits, keys, lines):
    found = model_lines(fits.prepared(**keys).model)
    texts = ["".join(ElementTree.fromstring(f"<math>{''.join(line)}</math>").itertext()) for line in found]
    assert [text.replace(" ", "") for text in texts] == lines


def opened(browser, file, width, media):
    """The page, once it has shown itself with no request and no sideways scrolling."""
    page, requests, messages = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))  # where a blocked request shows
    page.emulate_media(media=media)
    page.goto(file.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert not messages
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("math").first.bounding_box()["height"] > 0
    return page


def pictures_on(page):
    return page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length")


@pytest.mark.parametrize(("width", "media"), VIEWS)
def test_a_browser_shows_it_without_a_request_or_sideways_scrolling(report, browser, tmp_path, width, media):
    (file := tmp_path / "report.html").write_text(report[0], encoding="utf-8")
    page = opened(browser, file, width, media)
    assert page.title() == SCRIPT
    assert media == "print" or page.evaluate(CLIPPED) == []
    assert pictures_on(page) == len(report[2])


# What is cut off at the side of its table or of the page.
CLIPPED = """[...document.querySelectorAll('td, tbody th, .lead b')].filter(cell => {
    const own = cell.getBoundingClientRect(), box = cell.closest('.cells, body').getBoundingClientRect();
    return own.right > Math.min(box.right, innerWidth) + 0.5;
}).map(cell => cell.textContent)"""
COPIED = """table => {
    getSelection().selectAllChildren(table);
    return getSelection().toString();
}"""


@pytest.mark.parametrize("width", [320, 390, 600, 1280])
def test_the_first_screen_has_the_answers_and_no_digit_is_clipped(fits, browser, tmp_path, width):
    report = {"summary": "The dose matters, in both arms of the trial.", "rope": 0.1}
    keys = {"formula": "won ~ x + arm", "family": "bernoulli", "title": "Does the dose matter?"}
    questions = {"curve": "-12345 * expected(fine)", "slope": "x", "odds": "exp(x)", "rises": "x > 0"}
    html, _ = plain(fits, report=report, newdata=ARMS["newdata"], questions=questions, **keys)
    (file := tmp_path / "report.html").write_text(html, encoding="utf-8")
    page = opened(browser, file, width, "screen")
    verdict = page.locator("header .verdict").bounding_box()
    assert page.locator("header .lead").count() == 3 and verdict["y"] + verdict["height"] < 800
    assert report["summary"] in page.inner_text("header")
    page.click("summary")
    assert page.locator("details tbody tr").count() == 202
    assert page.evaluate(CLIPPED) == []
    if width < 1280:
        return
    assert page.locator("tbody tr").count() == page.locator("tbody tr > th[scope=row]:first-child").count()
    for table, labels in zip(page.locator("table").all(), (2, 1), strict=False):
        header, *rows = (line.split("\t") for line in table.evaluate(COPIED).strip("\n").split("\n"))
        assert all(header) and all(len(row) == len(header) for row in rows)
        assert all(re.fullmatch(r"(-?[\d,.]+(e-\d+)?)?", cell) for row in rows for cell in row[labels:])


def test_pictures_have_their_findings_as_alt_text(report):
    texts = map(unescape, re.findall(r'alt="([^"]*)"', report[0]))
    assert sorted(texts) == sorted(picture.alt_text for picture in report[2])


def test_a_browser_shows_a_comparison_likewise(bayescli, browser, tmp_path):
    bayescli("compare", write_spec(f"{'W' * 60}.yaml", formula="y ~ x"), write_spec("b.yaml"))
    [file] = tmp_path.glob("outputs/compare/*/report.html")
    for width, media in VIEWS:
        page = opened(browser, file, width, media)
        assert pictures_on(page) == len([*file.parent.glob("plots/*")]) == 3
        assert "b predicts better than W" in page.inner_text("main")


def test_the_smallest_type_in_a_picture_is_nine_pixels_on_a_phone(report):
    for picture in report[2]:
        pixels_in_a_point = 390 / (picture.figure.get_figwidth() * 72)
        assert min(text.get_fontsize() for text in texts_of(picture)) * pixels_in_a_point >= 9


def test_divergences_are_counted_only_for_the_sampler_that_can_have_them(fits):
    seen = []
    for method in ("NUTS", "collapsed sampling"):
        html, _ = plain(
            fits, lambda d, method=method: seen.append(d) or d["diagnostics"].update(method=method)
        )
        for text in (html, fit_summary(seen[-1])):
            assert f"by {method}" in text and ("0 divergences" in text) == (method == "NUTS")
