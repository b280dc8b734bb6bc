"""Draws the benchmark's table as an SVG: chart.py < TABLE.md > CHART.svg

Each bar is how many times faster cujit is than that row's baseline, on a scale of doublings.
"""

import html
import math
import re
import sys
from collections.abc import Iterable, Iterator

AXIS, DOUBLING, ROW = 700, 30, 24


def speeds(lines: Iterable[str]) -> Iterator[tuple[str, float]]:
    for line in lines:
        cells = [cell.strip() for cell in line.split("|")]
        found = len(cells) == 7 and re.fullmatch(r"([\d.]+)x (faster|as many|the time)", cells[4])
        if found and not cells[5].startswith("under"):
            ratio = float(found[1])
            baseline = cells[3].rpartition(":")[0].replace("`", "")
            yield f"{cells[1]} / {baseline}", 1 / ratio if found[2] == "the time" else ratio


def draw(rows: list[tuple[str, float]]) -> Iterator[str]:
    height = ROW * (len(rows) + 2)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="1060" height="{height}" font-family="sans-serif" font-size="12">'
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield f'<text x="{AXIS}" y="16" text-anchor="middle">slower than the baseline | faster than the baseline</text>'
    for index, (label, speed) in enumerate(rows, 1):
        y, width = ROW * index + 4, DOUBLING * math.log2(speed)
        colour = "#2a7f62" if speed >= 1 else "#999999"
        yield f'<text x="8" y="{y + 13}">{html.escape(label)}</text>'
        yield f'<rect x="{AXIS + min(width, 0):.0f}" y="{y}" width="{abs(width):.0f}" height="17" fill="{colour}"/>'
        yield f'<text x="{AXIS + max(width, 0) + 6:.0f}" y="{y + 13}">{speed:.2f}x</text>'
    yield f'<path d="M{AXIS} {ROW}V{height - ROW + 4}" stroke="black"/>'
    yield "</svg>"


print("\n".join(draw(list(speeds(sys.stdin)))))
