"""A section's figures, and the targets that they miss."""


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
