"""The Riccati recursion, which solves the linear-quadratic problem

    minimise ½ Σ zₖᵀ Hₖ zₖ   subject to  sₖ₊₁ = Gₖ zₖ,  with z = (δu, s) and s = (δx, 1).

The constant 1 carries the gradient and the shooting gaps, so they need no recursion of their own.
"""

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from gustline import jit

# Units in the last place, by which single precision raises M's diagonal so that P stays positive.
# That damps a step slightly, and leaves the optimum where it is.
_ROUNDING = 16
_BAND = 8  # rows


class Riccati:
    """`nonzero` marks the entries of Gₖ, and `sparsity` is that of Hₖ's upper triangle."""

    def __init__(
        self, program: jit.Program, G: jit.View, nonzero: NDArray[np.bool_], sparsity: ca.Sparsity
    ) -> None:
        nodes, ns, nz = G.shape
        self.G, self._nonzero = G, nonzero
        self.H = program.array("hessian_nonzeros", nodes + 1, sparsity.nnz(), lanes=True)
        entries = ca.SX.sym("H", sparsity.nnz())
        self._unpack = ca.Function("unpack", [entries], [ca.triu2symm(ca.SX(sparsity, entries))])
        self.z = program.array("step", nodes + 1, nz)
        """The solution. The caller writes s₀ into its first row."""
        nu = self.nu = nz - ns
        scratch = self._workspace = jit.Workspace(program)
        self._P = scratch.array("cost_to_go", ns, ns)
        # Products and transposes are quickest on whole vectors, so the padding takes part.
        high, wide = (jit.padded(size, program.target.lanes) for size in (ns, nz))
        self._PG = scratch.array("cost_to_go_times_transition", high, wide)
        self._M = scratch.array("stage_cost_to_go", wide, wide)
        self._H = scratch.array("hessian", wide, wide, sparse=True)
        self._roots = program.array("inverse_roots", nodes, nu, nu)
        self._W = program.array("whitened_gains", nodes, nu, ns)
        self._w = program.array("whitened_input", nu)

    def solve(self) -> None:
        G, z, P, PG, W = self.G, self.z, self._P, self._PG, self._W
        (_, ns, nz), u, s = G.shape, slice(0, self.nu), slice(self.nu, G.shape[2])
        H, M = self._H[:nz], self._M[:nz]

        self._workspace.claim()
        jit.call(self._unpack, self.H[-1], H[:, :nz])
        jit.copy(P, H[s, s])
        for k in jit.loop(len(G), reverse=True):
            jit.call(self._unpack, self.H[k], H[:, :nz])
            # M = H + Gᵀ P G, with the sparse factor on the left both times
            jit.matmul(M[:, :ns], G[k].T, P, nonzero=self._nonzero.T)
            jit.copy(PG, self._M[:, : len(PG)].T)
            self._sum_up(k)
            if jit.target().single:
                jit.scale(M[:, :nz].diagonal, 1 + _ROUNDING * jit.target().epsilon)
            jit.inverse_cholesky(self._roots[k], M[u, u])  # L Lᵀ = Muu
            jit.matmul(W[k], self._roots[k], M[u, s])  # W = L⁻¹ Mus
            jit.leave_if(k.equals(0))
            jit.matmul(P, W[k].T, W[k], plus=M[s, s], sign=-1, symmetric=True)  # P = Mss − Wᵀ W

        for k in jit.loop(len(G)):
            w, moved = self._w.lane.T, z[k].lane.T  # as columns
            jit.matmul(w, W[k], moved[s], nonzero=np.ones(W.shape[1:], dtype=bool))
            jit.matmul(moved[u], self._roots[k].T, w, sign=-1)  # δu = −L⁻ᵀ W s
            self.advance(k)

    def _sum_up(self, k: jit.Value) -> None:
        """M = H + Gᵀ (P G), in bands from the diagonal on. What lies below it is mirrored."""
        Gt, M, PG = self.G[k].T, self._M, self._PG[: len(self._P)]
        band = _BAND if jit.target().lanes > 1 else len(M)  # with one lane `symmetric` does that
        for top in range(0, len(Gt), band):
            rows, below = slice(top, min(top + band, len(Gt))), slice(top + band, None)
            jit.matmul(
                M[rows, top:],
                Gt[rows],
                PG[:, top:],
                plus=self._H[rows, top:],
                nonzero=self._nonzero.T[rows],
                symmetric=len(Gt[rows]) == len(M),
            )
            if top + band < len(Gt):
                jit.copy(M[below, rows], M[rows, below].T)

    def advance(self, k: jit.Value) -> None:
        """sₖ₊₁ = Gₖ zₖ, summed backwards so that little of it waits for δuₖ."""
        self._move(k, self.z[k + 1, self.nu :].lane.T, self.z[k].lane.T)

    def _move(self, k: jit.Value, following: jit.View, z: jit.View) -> None:
        jit.matmul(following, self.G[k, :, ::-1], z[::-1], nonzero=self._nonzero[:, ::-1])

    def spread(self, Tt: jit.View, Z: jit.View, scratch: jit.View) -> None:
        """After a solve, write the T for which moving all inputs by T ξ costs ½ ξᵀ ξ more.

        T's columns go to the rows of `Tt`, the last first. They are found in bands, each from the
        first node that it moves. `Z` and `scratch` hold one band of z.
        """
        nu, ns, width = self.nu, len(self._P), Z.shape[1]
        for band in jit.loop(len(Tt) // width):
            rows, first = Tt.window(len(Tt) - (band + 1) * width, width), band * width / nu
            for matrix in (rows, Z):
                for row in jit.loop(len(matrix)):
                    jit.clear(matrix[row])
            for later in jit.loop(len(self.G) - first):
                k = first + later
                jit.matmul(scratch[:nu], self._W[k], Z[nu:], sign=-1)
                for j in jit.loop(nu):
                    column = (band + 1) * width - 1 - (k * nu + j)
                    with jit.when((column >= 0) & (column < width)):
                        scratch[j, column] += 1
                jit.matmul(Z[:nu], self._roots[k].T, scratch[:nu])  # δu = L⁻ᵀ (ξ − W s)
                jit.copy(rows.T.window(k * nu, nu).T, Z[:nu].T)
                jit.leave_if(k.equals(len(self.G) - 1))
                self._move(k, scratch[:ns], Z)
                jit.copy(Z[nu:], scratch[:ns])
