"""The one look of every picture. Lengths are in inches, and type sizes in points."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.font_manager import fontManager

# Narrow beside its type, as a phone shows the whole width in about 390 pixels.
WIDTH = 6.0
DPI = 180
TITLE_SIZE, LABEL_SIZE, TICK_SIZE, NOTE_SIZE = 13.5, 11.5, 10.5, 10.0

INK, MUTED, FAINT, GRID = "#1c2430", "#566070", "#9aa3af", "#e6e9ed"
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#3b3b3b")
# Paul Tol's muted scheme, for a few more.
MORE_HUES = (
    "#332288",
    "#cc6677",
    "#117733",
    "#ddcc77",
    "#882255",
    "#88ccee",
    "#999933",
    "#44aa99",
    "#aa4499",
)
MAIN, ALERT, LIGHT = PALETTE[0], PALETTE[1], PALETTE[5]
GUIDE: dict[str, Any] = {"color": MUTED, "lw": 1, "ls": (0, (4, 3))}  # a line of reference

# DejaVu Sans comes with matplotlib. The others, where installed, supply the scripts that it lacks.
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI")


def use_style() -> None:
    """It changes matplotlib's global settings. A library imports and calls it only inside `rc_context`."""
    matplotlib.rcdefaults()  # a user's matplotlibrc could send their labels through TeX
    matplotlib.rcParams.update(
        {
            "font.family": ["DejaVu Sans", *sorted({*_OTHER_SCRIPTS} & {*fontManager.get_font_names()})],
            "font.size": TICK_SIZE,
            "text.parse_math": False,
            "text.color": INK,
            "figure.dpi": DPI,
            "axes.edgecolor": FAINT,
            "axes.linewidth": 0.8,
            "axes.axisbelow": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.spines.left": False,
            "axes.titley": 1.0,
            "axes.xmargin": 0.03,
            "axes.ymargin": 0.05,
            "grid.color": GRID,
            "grid.linewidth": 0.7,
            "xtick.color": FAINT,
            "xtick.labelcolor": MUTED,
            "xtick.major.size": 3,
            "xtick.major.pad": 3,
            "ytick.labelcolor": MUTED,
            "ytick.left": False,
            "ytick.major.size": 0,
            "ytick.major.pad": 4,
            "ytick.alignment": "center",
            "lines.linewidth": 1.8,
            "lines.solid_capstyle": "butt",
            "svg.hashsalt": "bayescli",
            "pdf.fonttype": 42,
        }
    )


use_style()


def colours(count: int, ordered: bool = False) -> list[str]:
    """Distinct hues; or, for values in order and for more than there are hues, steps from dark to light."""
    if count <= (2 if ordered else len(PALETTE)):
        return list(PALETTE[:count])
    if count <= len(MORE_HUES) and not ordered:
        return list(MORE_HUES[:count])
    return [to_hex(colour) for colour in matplotlib.colormaps["viridis"](np.linspace(0.05, 0.85, count))]
