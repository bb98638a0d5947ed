"""Makes the README's picture: the tree and the flame graph of the demo, as tmux shows them.

Usage, with tests/support in PYTHONPATH: picture.py FILE.svg
"""

import itertools
import re
import sys
import tempfile
import time
from html import escape
from pathlib import Path
from typing import Any, Iterator

import pyte

from support import PROFTOP, Lab, build, run, wait_until

COLUMNS = 100
SETTLING_TIME = 5  # seconds, in which the choice of functions to trace leaves the window
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8, 17, 10
BACKGROUND = "#1c1f24"
# pyte's names for the basic colours. It gives the others in hexadecimal.
COLOURS = {"default": "#d7dae0", "black": "#000000", "red": "#ef6b73", "green": "#7ec16e",
           "cyan": "#5cc8d6", "magenta": "#c678dd", "white": "#ffffff"}
BARS = "▁▂▃▄▅▆▇█"
BOX_EDGE = "▏"

Cells = list[list[Any]]


def read_cells(capture: str) -> Cells:
    """pyte does not know faint text, so that is passed to it as italic."""
    lines = capture.rstrip("\n").split("\n")
    screen = pyte.Screen(COLUMNS, len(lines))
    pyte.Stream(screen).feed(re.sub(r"\033\[(0;)?2m", r"\033[\g<1>3m", "\r\n".join(lines)))
    return [[screen.buffer[y][x] for x in range(COLUMNS)] for y in range(len(lines))]


def photograph(lab: Lab) -> list[Cells]:
    def tmux(*words: object) -> str:
        return run("tmux", "-u", "-f", "/dev/null", "-S", lab.folder / "tmux", *words).stdout

    def stop_tmux() -> None:
        tmux("kill-server")

    def capture_when(pattern: str) -> Cells:
        wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p")), pattern)
        return read_cells(tmux("capture-pane", "-p", "-e", "-N"))

    demo = lab.start(build("demo.c"))
    lab.cleanups.append(stop_tmux)
    tmux("new", "-d", "-x", COLUMNS, "-y", 20,
         f"env LC_ALL=C.UTF-8 TERM=tmux-256color {PROFTOP} -p {demo.pid}")
    capture_when(r"last 10\.0 s")
    time.sleep(SETTLING_TIME)
    tree = capture_when(r"last 10\.0 s")
    tmux("resize-window", "-x", COLUMNS, "-y", 13)
    tmux("send", "6p")
    return [tree, capture_when(r"\[6 Flame\].*\n.*self(.*\n){10}\? Help")]


def colour(name: str) -> str:
    return COLOURS.get(name, f"#{name}")


def rectangle(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" fill="{fill}"/>'


def draw_run(cells: list[Any], x: int, y: int) -> Iterator[str]:
    """Cells of one style. Bars and edges are shapes, so that they look the same in any font."""
    style, text = cells[0], "".join(cell.data for cell in cells)
    ink = "#8a909a" if style.italics else colour(style.fg)
    if style.bg != "default":
        yield rectangle(x, y, len(cells) * CELL_WIDTH, CELL_HEIGHT - 1, colour(style.bg))
    for index, character in enumerate(text):
        left = x + index * CELL_WIDTH
        if character in BARS:
            height = (BARS.index(character) + 1) * 2
            yield rectangle(left, y + CELL_HEIGHT - 1 - height, CELL_WIDTH - 1, height, ink)
        elif character == BOX_EDGE:
            yield rectangle(left, y, 1, CELL_HEIGHT, BACKGROUND)
    for word in re.finditer(f"[^ {BARS}{BOX_EDGE}]+", text):
        weight = ' font-weight="bold"' if style.bold else ""
        yield (f'<text x="{x + word.start() * CELL_WIDTH}" y="{y + 12}" fill="{ink}"{weight} '
               f'textLength="{len(word[0]) * CELL_WIDTH}">{escape(word[0])}</text>')


def style_of(cell: Any) -> Any:
    return cell._replace(data="")


def draw(screens: list[Cells]) -> str:
    width, top, lines = COLUMNS * CELL_WIDTH + 2 * MARGIN, 0, []
    for screen in screens:
        height = len(screen) * CELL_HEIGHT + 2 * MARGIN
        lines.append(rectangle(0, top, width, height, BACKGROUND))
        for number, row in enumerate(screen):
            x = MARGIN
            for _, group in itertools.groupby(row, style_of):
                cells = list(group)
                lines.append("".join(draw_run(cells, x, top + MARGIN + number * CELL_HEIGHT)))
                x += len(cells) * CELL_WIDTH
        top += height + MARGIN
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top - MARGIN}" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13.3">',
        *filter(None, lines), "</svg>\n"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        try:
            Path(sys.argv[1]).write_text(draw(photograph(lab)), encoding="utf-8")
        finally:
            lab.close()


if __name__ == "__main__":
    main()
