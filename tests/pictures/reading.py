"""Reading a picture as a person would: its words, and whether they can all be read."""

import warnings
from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg


def texts_of(picture):
    figure = picture.figure
    found = list(figure.texts)
    for axes in figure.axes:
        found += [*axes.texts, *axes.get_xticklabels(), *axes.get_yticklabels()]
    return [text for text in found if text.get_visible() and text.get_text()]


def words_of(picture):
    return " | ".join(text.get_text().replace("\n", " ") for text in texts_of(picture))


def faults_of(picture):
    """Text that is cut off, lies on other text, or reaches into a panel that it does not belong to."""
    figure, canvas = picture.figure, FigureCanvasAgg(picture.figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        boxes = [(t, t.get_window_extent(canvas.get_renderer()).padded(-1)) for t in texts_of(picture)]
    page = figure.bbox
    faults = [
        f"clipped: {t}" for t, box in boxes if not (page.contains(*box.min) and page.contains(*box.max))
    ]
    faults += [f"overlap: {a} {b}" for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]
    for axes in figure.axes:
        faults += [f"in a panel: {t}" for t, box in boxes if t not in axes.texts and box.overlaps(axes.bbox)]
    return faults
