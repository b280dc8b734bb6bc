"""Draws a table of docs/performance.md as an SVG: chart.py [starts] < TABLE.md > CHART.svg

For the benchmark, each bar is how many times faster cujit is than that row's baseline, on a scale of
doublings. For `starts`, each is the seconds that a program takes.
"""

import html
import math
import re
import sys
from collections.abc import Iterable, Iterator

AXIS, DOUBLING, ROW = 700, 30, 24
# For each bar of a program: its column, its name and its colour.
START_BARS = [
    (2, "No cache", "#999999"),
    (3, "Its own warm cache", "#7fb3d5"),
    (5, "cujit, new container", "#2a7f62"),
]


def cells_of(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")]


def speeds(lines: Iterable[str]) -> Iterator[tuple[str, float]]:
    for line in lines:
        cells = cells_of(line)
        found = len(cells) == 7 and re.fullmatch(r"([\d.]+)x (faster|as many|the time)", cells[4])
        if found and not cells[5].startswith("under"):
            ratio = float(found[1])
            baseline = cells[3].rpartition(":")[0].replace("`", "")
            yield f"{cells[1]} / {baseline}", 1 / ratio if found[2] == "the time" else ratio


def frame(width: int, height: int, shapes: Iterable[str]) -> Iterator[str]:
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">'
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield from shapes
    yield "</svg>"


def draw_starts(rows: list[list[str]]) -> Iterator[str]:
    for index, (_, name, colour) in enumerate(START_BARS):
        yield f'<rect x="{300 + 150 * index}" y="6" width="12" height="12" fill="{colour}"/>'
        yield f'<text x="{317 + 150 * index}" y="16">{name}</text>'
    for index, cells in enumerate(rows):
        top = ROW + 8 + 2 * ROW * index
        yield f'<text x="8" y="{top + 23}">{html.escape(cells[1])}</text>'
        for bar, (column, _, colour) in enumerate(START_BARS):
            y, width = top + 13 * bar, 15 * float(cells[column].removesuffix(" s"))
            yield f'<rect x="300" y="{y}" width="{width:.0f}" height="12" fill="{colour}"/>'
            yield f'<text x="{305 + width:.0f}" y="{y + 10}" font-size="10">{cells[column]}</text>'


def draw(rows: list[tuple[str, float]]) -> Iterator[str]:
    height = ROW * (len(rows) + 2)
    yield f'<text x="{AXIS}" y="16" text-anchor="middle">slower than the baseline | faster than the baseline</text>'
    for index, (label, speed) in enumerate(rows, 1):
        y, width = ROW * index + 4, DOUBLING * math.log2(speed)
        colour = "#2a7f62" if speed >= 1 else "#999999"
        yield f'<text x="8" y="{y + 13}">{html.escape(label)}</text>'
        yield f'<rect x="{AXIS + min(width, 0):.0f}" y="{y}" width="{abs(width):.0f}" height="17" fill="{colour}"/>'
        yield f'<text x="{AXIS + max(width, 0) + 6:.0f}" y="{y + 13}">{speed:.2f}x</text>'
    yield f'<path d="M{AXIS} {ROW}V{height - ROW + 4}" stroke="black"/>'


if sys.argv[1:] == ["starts"]:
    starts = [
        cells for cells in map(cells_of, sys.stdin) if len(cells) == 8 and cells[2][-2:] == " s"
    ]
    print("\n".join(frame(800, ROW * (2 * len(starts) + 1) + 8, draw_starts(starts))))
else:
    bars = list(speeds(sys.stdin))
    print("\n".join(frame(1060, ROW * (len(bars) + 2), draw(bars))))
