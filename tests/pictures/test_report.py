"""report.html, as text and in a browser."""

import base64
import re
import shutil
from xml.etree import ElementTree

import pytest

from bayescli.outputs.document import results_document
from bayescli.outputs.plots.gallery import fit_pictures
from bayescli.outputs.report import fit_report
from bayescli.outputs.report.mathematics import model_lines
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
    assert pictures_on(page) == len(report[2])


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
