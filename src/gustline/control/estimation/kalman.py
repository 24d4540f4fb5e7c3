"""The covariance algebra of a Kalman filter, as compiled steps."""

from itertools import pairwise

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from gustline import jit

_BAND = 12  # rows
_ROUNDING = 2.0  # units in the last place of a variance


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
        P, FP, moving = self.covariance, self._moved, len(F)
        jit.matmul(FP, F, P, nonzero=nonzero)
        jit.copy(P[:, :moving], FP.T)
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

    def inherit(self, shares: list[tuple[int, int, jit.Value | float]]) -> None:
        """For each (i, j, share), add that share of entry j's error to entry i's."""
        P = self.covariance
        for i, j, share in shares:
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
        """Add M times the whole error to the error of the three entries from `first` on."""
        P, count = self.covariance, len(M)
        MP, MPM = self._moved[:count], self._corner
        rows = P[first : first + count]
        jit.matmul(MP, M, P)
        for i in range(count):
            jit.matvec(MPM[i], M, MP[i])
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
        jit.matmul(P, row[:1].T, row[1:], plus=P, sign=-1)


class Update:
    """A correction by readings whose Jacobian H has these nonzeros."""

    IGNORED = 1e20
    """The noise of a reading that is to have no effect."""

    def __init__(self, program: jit.Program, kalman: Kalman, nonzero: NDArray[np.bool_]) -> None:
        self._kalman, self._nonzero, (rows, size) = kalman, nonzero, nonzero.shape
        self.workspace = jit.Workspace(program)
        """To be claimed before H is written."""
        self.H = self.workspace.array("H", rows, size, sparse=True)
        self._HP, self._W = (self.workspace.array(name, rows, size) for name in ("HP", "W"))
        self.S = program.array("S", rows, rows)
        self.innovation, self.noise = program.array("innovation", rows), program.array("R", rows)
        self._root, self._whitened = program.array("root", rows, rows), program.array("e", 1, rows)
        self._change = program.array("change", 1, size)
        self.whitened = self._whitened[0]
        self.project = program.procedure(self._project)

    def _project(self) -> None:
        """S = H P Hᵀ."""
        jit.matmul(self._HP, self.H, self._kalman.covariance, nonzero=self._nonzero)
        jit.matmul(self.S, self.H, self._HP.T, nonzero=self._nonzero)

    def correct(self) -> None:
        """After `project`: L Lᵀ = S + R, W = L⁻¹ H P, mean += Wᵀ L⁻¹ innovation, P −= Wᵀ W."""
        kalman, S, W, change = self._kalman, self.S, self._W, self._change[0]
        for i in jit.loop(len(S)):
            S[i, i] += self.noise[i]
        jit.inverse_cholesky(self._root, S)
        jit.matmul(W, self._root, self._HP, nonzero=np.tri(len(S), dtype=bool))
        jit.matvec(self.whitened, self._root, self.innovation)
        jit.matmul(self._change, self._whitened, W)
        variances = kalman.covariance.diagonal
        jit.add(kalman.explained, variances)
        edges = sorted({0, len(change), *(first for first, _ in kalman.holds)})
        for first, last in pairwise(edges):
            free = jit.index(0).equals(0)
            for start, flag in kalman.holds:
                if start <= first:
                    free &= flag[()].equals(0)
            with jit.when(free):
                self._cover_rounding(first, last)
                self._downdate(first, last)
                jit.add(kalman.mean[first:last], change[first:last])
                jit.add(kalman.change[first:last], change[first:last])
        for i in jit.loop(len(change)):
            kalman.explained[i] -= variances[i]

    def _cover_rounding(self, first: int, last: int) -> None:
        """Add the doubt that the downdate's rounding may take away, so that P stays positive.

        In double precision that is far below any process noise.
        """
        if jit.target().single:
            variances = self._kalman.covariance.diagonal[first:last]
            for i in jit.loop(last - first):
                variances[i] *= 1 + _ROUNDING * jit.target().epsilon

    def _downdate(self, first: int, last: int) -> None:
        """Of these rows, from the diagonal on. What lies below it is only mirrored."""
        P, W = self._kalman.covariance, self._W
        for top in range(first, last, _BAND):
            bottom = min(top + _BAND, last)
            band = P[top:bottom, top:]
            jit.matmul(band, W[:, top:bottom].T, W[:, top:], plus=band, sign=-1)
            if bottom < len(P):
                jit.copy(P[bottom:, top:bottom], P[top:bottom, bottom:].T)
