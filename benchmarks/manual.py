"""Tables that the benchmarks print and, with --write, put into the manual.

A table's place in a page is between the lines `<!-- table NAME -->` and `<!-- end -->`.
"""

import re
import sys
from contextlib import contextmanager
from pathlib import Path

from benchmarks.timing import row

DOCS = Path(__file__).parents[1] / "docs"


def add_write_option(parser):
    parser.add_argument("--write", action="store_true", help="put the tables into the manual")


@contextmanager
def table(name, columns, write):
    """A function that adds a row. `columns` are separated by bars."""
    lines = [row(columns), row(*["---"] * (columns.count("|") + 1))]
    yield lambda *cells: lines.append(row(*cells))
    if write:
        replace_table(name, ["    " + _command(), "", *lines])


def replace_table(name, lines, folder=DOCS):
    place = re.compile(rf"(?<=<!-- table {re.escape(name)} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    pages = [page for page in folder.glob("*.md") if place.search(page.read_text("utf-8"))]
    if len(pages) != 1:
        sys.exit(f"{len(pages)} pages have a place for the table {name!r}. Give it one.")
    text = "\n".join(["", *lines, "", ""])
    pages[0].write_text(place.sub(lambda _: text, pages[0].read_text("utf-8"), count=1), "utf-8")


def _command():
    """As it was typed, but for paths, which differ from one machine to the next."""
    words = ["FOLDER" if Path(word).is_dir() and "/" in word else word for word in sys.argv[1:]]
    words = [f'"{word}"' if " " in word else word for word in words if word != "--write"]
    return " ".join([f"python -m benchmarks.{Path(sys.argv[0]).stem}", *words])
