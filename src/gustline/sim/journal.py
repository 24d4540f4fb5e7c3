"""A flight that is written as it goes, as a CSV table, so that it outlasts a kill."""

import csv
import itertools
import logging
import os
import threading
from collections import deque
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import msgspec
import numpy as np

from gustline.files import InputError
from gustline.files.atomic import writing
from gustline.files.documents import Document, convert, plain, require
from gustline.files.tables import Table
from gustline.sim.flight import ARRAYS, MAX_STEPS, METADATA_KEY, REQUIRED, Flight, Setup
from gustline.sim.recorder import Recorder, Said
from gustline.sim.scores import Scores
from gustline.vehicle import Array

_log = logging.getLogger(__name__)

JOURNALS = "unfinished-*.csv"
JOURNAL_START = f"# {METADATA_KEY} ".encode()
_PERIOD = 0.25  # s between writes


class _Heading(Document, frozen=True, kw_only=True, omit_defaults=False):
    format: Literal[1] = 1
    setup: Setup


class Journal:
    """A thread does the writing, so that a slow or full disk holds up no step."""

    def __init__(self, folder: Path, recorder: Recorder) -> None:
        self._recorder = recorder
        with writing(folder / JOURNALS):
            for number in itertools.count(1):  # An earlier one is all that is left of a flight.
                self.path = folder / JOURNALS.replace("*", str(number))
                if not os.path.lexists(self.path):
                    break
            self._file = self.path.open("x", encoding="utf-8", newline="")
        self._heading = msgspec.json.encode(plain(_Heading(setup=recorder.setup))).decode()
        self._steps: deque[tuple[Array, Said]] = deque()
        self._kept: list[int] = []
        self._first_steps = _PERIOD / recorder.setup.dt
        self._failed = False
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._run, name="gustline-journal", daemon=True)
        self._writer.start()

    def add(self) -> None:
        """The recorder's newest step."""
        if not self._failed:
            self._steps.append(self._recorder.newest())

    def close(self) -> None:
        self._closing.set()
        self._writer.join()

    def _run(self) -> None:
        try:
            with self._file:
                while not self._closing.wait(_PERIOD):
                    # The first steps choose the columns, and one alone may lack a signal.
                    if self._kept or len(self._steps) >= self._first_steps:
                        self._write()
                self._write()
        except OSError as error:
            self._failed = True
            _log.error("%s: %s. A kill would now lose the flight.", self.path, error.strerror)

    def _write(self) -> None:
        if not (steps := [self._steps.popleft() for _ in range(len(self._steps))]):
            return
        table = csv.writer(self._file, lineterminator="\n")
        rows = np.array([row for row, _ in steps])
        if not self._kept:
            self._file.write(f"{JOURNAL_START.decode()}{self._heading}\n")
            table.writerow([*self._choose_columns(rows), "status", "diagnosis"])
        for values, (_, (status, text)) in zip(rows[:, self._kept].tolist(), steps, strict=True):
            table.writerow([*values, status.value, text or ""])
        self._file.flush()
        os.fsync(self._file.fileno())

    def _choose_columns(self, rows: Array) -> list[str]:
        """Those of which the first steps know anything."""
        names, start = [], 0
        for name, columns in ARRAYS.items():
            own = columns.names(self._recorder.rotor_count)
            places = range(start, start := start + len(own))
            if name in REQUIRED or not np.isnan(rows[:, places]).all():
                names += own
                self._kept += places
        return names


def read_journal(table: Table) -> Flight:
    """A last line that was cut short is left out."""
    try:
        values = msgspec.json.decode(table.metadata[METADATA_KEY])
    except msgspec.DecodeError:
        raise InputError(f"{table.path}: its first line is damaged. Restore it.") from None
    setup = convert(values, _Heading, table.path).setup
    names = {name: columns.names(setup.vehicle.rotor_count) for name, columns in ARRAYS.items()}
    names = {name: own for name, own in names.items() if name in REQUIRED or own[0] in table.names}
    matrix = table.matrix([column for own in names.values() for column in own], gaps=True)
    with table.path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        steps = len(matrix) - (file.read() not in b"\r\n")
    require(steps > 0, f"{table.path}: holds no whole step.")
    rows = slice(max(steps - MAX_STEPS, 0), steps)
    parts = np.split(matrix[rows], np.cumsum([len(own) for own in names.values()])[:-1], axis=1)
    arrays = {
        name: part[:, 0] if ARRAYS[name].suffixes == "" else part
        for name, part in zip(names, parts, strict=True)
    }
    scores = Scores(setup.dt)
    scores.add(SimpleNamespace(**dict.fromkeys(ARRAYS) | arrays))
    status, texts = (np.array(table.text(n)[rows], dtype=object) for n in ("status", "diagnosis"))
    diagnosis = texts if any(texts) else None
    return Flight(setup=setup, **scores.values(), status=status, diagnosis=diagnosis, **arrays)  # type: ignore[arg-type]
