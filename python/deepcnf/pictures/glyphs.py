"""The look of a protein picture, as data that matplotlib, SVG and the HTML report all draw from.

A row of a picture has a symbol for each residue, and a symbol is a few coloured polygons in a
cell `CELL` wide, with y running down from the row's top. The hues are Okabe and Ito's, and
shape or lightness repeats whatever a hue says, for readers who cannot tell hues apart.
"""

import math
from typing import NamedTuple

CELL = 12

INK, MUTED, FAINT = "#1f2933", "#66727f", "#dde2e7"
HELIX, HELIX_BACK, STRAND, LOOP = "#d55e00", "#f0a36c", "#0072b2", "#7b8794"
CONFIDENT, DISORDERED, ORDERED = "#9aa8b6", "#a8467c", "#e6bfd5"
BURIAL = {"B": "#00634a", "M": "#55bd9c", "E": "#d3efe4"}

Polygon = tuple[tuple[float, float], ...]
Glyph = list[tuple[str, Polygon]]


class Style(NamedTuple):
    """A kind of row. One without glyphs shows its letters in `colour`."""

    height: int
    glyphs: dict[str, Glyph]
    colour: str = INK
    size: float = 14


def _box(top: float, bottom: float, left: float = 0, right: float = CELL) -> Polygon:
    return (left, top), (right, top), (right, bottom), (left, bottom)


def _ribbon(quarter: int) -> Polygon:
    """A quarter turn of a helix, which takes two cells and crosses the loop's line between them."""
    steps = [quarter + k / 5 for k in range(6)]
    wave = [((t - quarter // 2 * 2) * CELL / 2, 13 - 10 * math.sin(t * math.pi / 2)) for t in steps]
    return (*((x - 3.6, y) for x, y in wave), *((x + 3.6, y) for x, y in reversed(wave)))


def _bars(low: str, high: str) -> dict[str, Glyph]:
    """A bar for each tenth of probability, in `high` from one half."""
    return {
        str(k): [(high if k >= 5 else low, _box(19 - 1.6 * (k + 0.5), 19, 0.75, CELL - 0.75))]
        for k in range(10)
    }


def _strip(colours: dict[str, str]) -> dict[str, Glyph]:
    return {letter: [(colour, _box(4, 13))] for letter, colour in colours.items()} | {
        "?": [(LOOP, _box(8, 9.5, 5.25, 6.75))]
    }


_ARROW = ((0, 2.5), (CELL + 1, 13), (0, 23.5))

STYLES = {
    "sequence": Style(20, {}),
    "letters": Style(16, {}, MUTED, 11),
    "cartoon": Style(
        26,
        {
            "C": [(LOOP, _box(12, 14))],
            "H": [(HELIX_BACK, _ribbon(0)), (HELIX, _ribbon(1))],
            "h": [(HELIX, _ribbon(2)), (HELIX_BACK, _ribbon(3))],
            "E": [(STRAND, _box(8, 18))],
            ">": [(STRAND, _ARROW)],
            "?": [(LOOP, _box(12.25, 13.75, 5.25, 6.75))],
        },
    ),
    "confidence": Style(22, _bars(FAINT, CONFIDENT)),
    "chance": Style(22, _bars(ORDERED, DISORDERED)),
    "acc": Style(17, _strip(BURIAL)),
    "disorder": Style(17, _strip({"D": DISORDERED}) | {"O": [(ORDERED, _box(12, 13))]}),
}

LAYERS = [FAINT, CONFIDENT, ORDERED, DISORDERED, *BURIAL.values(), LOOP, HELIX_BACK, HELIX, STRAND]
"""The order of painting. Each colour of a row is one path, or seams would show between cells."""

LEGEND = [
    ("cartoon", "Hh", "helix"),
    ("cartoon", "E>", "strand"),
    ("cartoon", "CC", "loop"),
    ("acc", "B", "buried"),
    ("acc", "M", "medium"),
    ("acc", "E", "exposed"),
    ("chance", "8", "disordered"),
    ("disorder", "D", "disordered"),
]


def outline(polygon: Polygon) -> str:
    """A polygon as SVG path data relative to the pen, so that `Mx y` before it places it."""
    points = [(round(x, 1), round(y, 1)) for x, y in polygon]
    steps = zip([(0.0, 0.0), *points], points, strict=False)
    return "m" + " ".join(f"{x - u:.3g} {y - v:.3g}" for (u, v), (x, y) in steps) + "z"
