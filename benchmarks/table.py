"""A section's figures, and the targets that they miss."""

import argparse
import sys


class Table:
    def __init__(self, title, *columns):
        self._title, self._rows = title, [columns, ["---"] * len(columns)]
        self.misses = []

    def add(self, *cells):
        self._rows.append(cells)

    def require(self, met, target):
        if not met:
            self.misses.append(f"{self._title}: {target}.")

    def __str__(self):
        rows = (f"| {' | '.join(map(str, row))} |" for row in self._rows)
        return "\n".join([f"### {self._title}", "", *rows])


def microseconds(*seconds):
    return [f"{1e6 * value:.1f}" for value in seconds]


def run(description, sections):
    """Print the sections named on the command line, or all. Exit with 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="SECTION", help=", ".join(sections))
    names = parser.parse_args().names or sections
    if unknown := set(names) - set(sections):
        parser.error(f"no section {unknown.pop()}; choose from {', '.join(sections)}")
    misses = []
    for name in names:
        table = sections[name]()
        print(table, end="\n\n", flush=True)
        misses += table.misses
    if misses:
        sys.exit("\n".join(["Missed:", *misses]))
