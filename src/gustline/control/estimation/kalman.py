"""The covariance algebra of a Kalman filter, as compiled steps."""

from dataclasses import replace

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from gustline import jit

_ROUNDING = 2.0  # units in the last place of a variance
_BAND = 12  # rows of the covariance that are corrected together


def _whole(rows: jit.View) -> jit.View:
    """With the padding of each row, since a part of a vector is slower than all of it."""
    return replace(rows, shape=(len(rows), jit.padded(rows.shape[1], jit.target().lanes)))


class Kalman:
    """A Gaussian over `size` entries, of which the first `moving` have dynamics."""

    def __init__(self, program: jit.Program, size: int, moving: int) -> None:
        self.mean = program.array("mean", size)
        self.covariance = program.array("covariance", size, size)
        self.change = program.array("change", size)
        """The sum of what corrections added to the mean."""
        self.explained = program.array("explained", size)
        """The sum of what they took from the variances, which is that sum's expected square."""
        self.holds: list[tuple[int, jit.View]] = []
        """From which entry on corrections leave all be, while each flag is set."""
        self._program = program
        self.workspace = jit.Workspace(program)
        """Of a prediction, or a shear."""
        self._moved = self.workspace.array("moved_rows", moving, size)
        self._corner = program.array("corner", 3, 3)
        self._row = program.array("reweighted_row", 2, size)

    def hold_all_from(self, first: int) -> jit.View:
        """A flag that makes these entries consider states, which keep their mean and variance."""
        flag = self._program.array(f"held_from_{first}")
        self.holds.append((first, flag))
        return flag

    def predict(self, F: jit.View, nonzero: NDArray[np.bool_], noise: jit.View) -> None:
        """P = F P Fᵀ + diag(noise), given the moving rows of F; the others are the identity's."""
        P, FP, moving = _whole(self.covariance), _whole(self._moved), len(F)
        jit.matmul(FP, F, P, nonzero=nonzero)
        jit.copy(_whole(P.T[:moving]).T, FP.T)
        jit.copy(P[:moving, moving:], FP[:, moving:])
        corner = FP[:, :moving]
        jit.matmul(corner, F, P[:, :moving], nonzero=nonzero)
        for i in jit.loop(moving):
            for j in range(moving):
                P[i, j] = 0.5 * (corner[i, j] + corner[j, i])
            P[i, i] += noise[i]

    def fix(self, first: int, last: int) -> None:
        """Take these entries as known."""
        P = self.covariance
        for i in jit.loop(last - first):
            for j in jit.loop(len(P)):
                P[first + i, j] = P[j, first + i] = 0.0

    def decouple(self, count: int) -> None:
        """Forget how the first `count` entries relate to the rest."""
        P = self.covariance
        for i in jit.loop(count):
            for j in jit.loop(len(P) - count):
                P[i, count + j] = P[count + j, i] = 0.0

    def inherit(self, heirs: list[int], sources: list[int], shares: jit.View) -> None:
        """One after another, add a share of each source's error to its heir's."""
        P = self.covariance
        for n in jit.loop(len(shares)):
            i, j, share = jit.lookup(heirs, n), jit.lookup(sources, n), shares[n]
            for matrix in (P, P.T):
                for k in jit.loop(len(P)):
                    matrix[i, k] += matrix[j, k] * share

    def add_doubt(self, entries: list[int], direction: ca.SX, variance: ca.SX) -> None:
        """Add a variance along a direction, which is given for these entries and is else 0."""
        cells = [
            (self.covariance[i, j : j + 1], direction[a] * direction[b])
            for a, i in enumerate(entries)
            for b, j in enumerate(entries)
        ]
        jit.assign(*((cell, jit.read(cell) + variance * share) for cell, share in cells))

    def shear(self, first: int, M: jit.View) -> None:
        """Add M times the error from entry `first` on to the error of the first three of those."""
        P, count = self.covariance, len(M)
        MP, MPM = self._moved[:count], self._corner
        rows = P[first : first + count]
        jit.matmul(_whole(MP), M[:, first:], _whole(P[first:]))
        for row in jit.loop(count):
            jit.matvec(MPM[row], M[:, first:], MP[row, first:])
        for i in range(count):
            for j in range(i + 1):
                MP[i, first + j] += MP[j, first + i] + MPM[i, j]
                MP[j, first + i] = MP[i, first + j]
        for i in range(count):
            jit.add(rows[i], MP[i])
        jit.copy(P[:, first : first + count], rows.T)

    def decay(self, entries: slice, factor: jit.Value) -> None:
        """Multiply these entries by `factor`."""
        rows, columns = self.covariance[entries], self.covariance[:, entries]
        jit.scale(self.mean[entries], factor)
        for part in (rows, columns):
            for i in jit.loop(len(part)):
                jit.scale(part[i], factor)

    def keep_above(self, index: int, least: float) -> None:
        """The entries that go with this one move too, and so take what it cannot."""
        P, lacking = self.covariance, least - self.mean[index]
        with jit.when((lacking > 0) & (P[index, index] > 0)):
            share = lacking / P[index, index]
            for j in jit.loop(len(P)):
                self.mean[j] += share * P[index, j]
                self.change[j] += share * P[index, j]

    def add_precision(
        self, index: jit.Value | int, precision: jit.Value, about: jit.Value | float = 0.0
    ) -> None:
        """Tighten one entry's prior about a value, or with a negative `precision` loosen it."""
        P, row = self.covariance, self._row
        gain = precision / (1 + precision * P[index, index])
        # Both factors take the root of the gain, which keeps P exactly symmetric.
        root, pull = jit.sqrt(abs(gain)), gain * (self.mean[index] - about)
        for j in jit.loop(len(P)):
            self.mean[j] -= pull * P[index, j]
            row[0, j] = root * P[index, j]
            row[1, j] = jit.select(gain < 0, -row[0, j], row[0, j])
        jit.matmul(_whole(P), row[:1].T, _whole(row[1:]), plus=_whole(P), sign=-1)


class Update:
    """A correction by readings whose Jacobian H has these nonzeros."""

    IGNORED = 1e20
    """The noise of a reading that is to have no effect."""

    def __init__(
        self,
        program: jit.Program,
        kalman: Kalman,
        nonzero: NDArray[np.bool_],
        common: jit.View | None = None,
    ) -> None:
        """`common` is the effect on each reading of one deviation of a noise that they share."""
        self._kalman, self._nonzero, (rows, size) = kalman, nonzero, nonzero.shape
        self._common = common
        self.workspace = jit.Workspace(program)
        """It lasts from when H is written until `correct` ends."""
        self.H = self.workspace.array("H", rows, size)
        self._HP, self._W = (self.workspace.array(name, rows, size) for name in ("HP", "W"))
        self.S = program.array("S", rows, rows)
        self.innovation, self.noise = program.array("innovation", rows), program.array("R", rows)
        self._root, self._whitened = program.array("root", rows, rows), program.array("e", 1, rows)
        self._change, self._explained = (self.workspace.array(n, size) for n in ("change", "lost"))
        self._left = self.workspace.array("band", rows, 16 if program.target.lanes == 8 else _BAND)
        self.whitened = self._whitened[0]
        self.project = program.procedure(self._project)

    @staticmethod
    def scratch_size(rows: int, size: int) -> int:
        """Of its workspace, on a small processor."""
        return (3 * rows + 2) * size + rows * _BAND

    def _project(self) -> None:
        """S = H P Hᵀ."""
        P = _whole(self._kalman.covariance)
        jit.matmul(_whole(self._HP), self.H, P, nonzero=self._nonzero)
        jit.matmul(self.S, self.H, self._HP.T, nonzero=self._nonzero)
        if self._common is not None:
            jit.matmul(self.S, self._common.T, self._common, plus=self.S)

    def whiten(self, target: jit.View, vector: jit.View) -> None:
        """After `correct`: L⁻¹ times the vector."""
        jit.matvec(target, self._root, vector)

    def correct(self) -> None:
        """After `project`: L Lᵀ = S + R, W = L⁻¹ H P, mean += Wᵀ L⁻¹ innovation, P −= Wᵀ W."""
        kalman, S, W, change = self._kalman, self.S, self._W, self._change
        for i in jit.loop(len(S)):
            S[i, i] += self.noise[i]
        jit.inverse_cholesky(self._root, S)
        jit.matmul(_whole(W), self._root, _whole(self._HP), nonzero=np.tri(len(S), dtype=bool))
        jit.matvec(self.whitened, self._root, self.innovation)
        jit.call_each(_effects(len(W)), W.T, self.whitened.shared, change, self._explained)
        free = jit.index(len(change))
        for first, flag in kalman.holds:
            free = jit.select(flag[()].equals(0), free, jit.minimum(free, first))
        for held in jit.loop(len(change) - free):
            change[free + held] = self._explained[free + held] = 0.0
        jit.add(kalman.mean, change)
        jit.add(kalman.change, change)
        jit.add(kalman.explained, self._explained)
        self._cover_rounding(free)
        self._downdate(free)

    def _cover_rounding(self, free: jit.Value) -> None:
        """Add the doubt that the downdate's rounding may take away, so that P stays positive.

        In double precision that is far below any process noise.
        """
        if jit.target().single:
            variances = self._kalman.covariance.diagonal
            for i in jit.loop(free):
                variances[i] *= 1 + _ROUNDING * jit.target().epsilon

    def _downdate(self, free: jit.Value) -> None:
        """Of the free rows, in square tiles from the diagonal on. What lies below is mirrored."""
        P, W = _whole(_whole(self._kalman.covariance).T).T, _whole(self._W)
        side = self._left.shape[1]
        whole, rest = divmod(len(P), side)

        def part(top: jit.Value, height: int, start: jit.Value, width: int) -> jit.View:
            return P.window(top, height).T.window(start, width).T

        def tile(top: jit.Value, height: int, start: jit.Value, width: int) -> None:
            above, below = part(top, height, start, width), part(start, width, top, height)
            factors = self._left[:, :height], W.T.window(start, width).T
            if width < height:  # the longer side fills the vectors
                above, below, factors = below, above, factors[::-1]
            jit.matmul(above, factors[0].T, factors[1], plus=above, sign=-1)
            with jit.when(start > top):
                jit.copy(below, above.T)

        def band(top: jit.Value, height: int) -> None:
            jit.copy(self._left[:, :height], W.T.window(top, height).T)
            for held in jit.loop(top + height - free):
                for row in jit.loop(len(W)):
                    self._left[row, free - top + held] = 0.0
            if height == side:
                for later in jit.loop(whole - top / side):
                    tile(top, side, top + later * side, side)
            if rest:
                tile(top, height, jit.index(whole * side), rest)
            for held in jit.loop(top + height - free):
                for j in jit.loop(free - top):
                    P[free + held, top + j] = P[top + j, free + held]

        if whole:
            for number in jit.loop(jit.minimum((free + side - 1) / side, whole)):
                band(number * side, side)
        if rest:
            with jit.when(free > whole * side):
                band(jit.index(whole * side), rest)


def _effects(rows: int) -> ca.Function:
    """On one entry's mean and on its variance, from its column of W."""
    column, whitened = ca.SX.sym("column", rows), ca.SX.sym("whitened", rows)
    return ca.Function("effects", [column, whitened], [column.T @ whitened, ca.sumsqr(column)])
