"""One real-time iteration in tuned acados, where ACADOS_SOURCE_DIR names an installation."""

import contextlib
import importlib.util
import inspect
import io
import os
import sys
import sysconfig
import warnings
from dataclasses import dataclass
from pathlib import Path

import casadi as ca
import numpy as np

from benchmarks.peers import compiler, model

HOME = os.environ.get("ACADOS_SOURCE_DIR")
_STEP = Path(__file__).with_name("acados_step.c")
_MODULE = "acados_ocp_solver_pyx"


@dataclass(frozen=True)
class Method:
    """How acados solves its QP: by DAQP, or by HPIPM after condensing `block` nodes into one."""

    block: int | None = None

    def __str__(self):
        return f"HPIPM, blocks of {self.block}" if self.block else "DAQP"


METHODS = Method(), Method(block=1), Method(block=5)


def _describe(problem, method, folder):
    from acados_template import ACADOS_INFTY, AcadosOcp

    ocp, h = AcadosOcp(), ca.SX.sym("h")
    nx, nu, ng = problem.state.numel(), problem.input.numel(), problem.soft_constraints.numel()
    m, cost, bounds, options = ocp.model, ocp.cost, ocp.constraints, ocp.solver_options
    ocp.name = m.name = "peer"
    m.x, m.u, m.p_global = problem.state, problem.input, problem.parameters
    guess = ca.SX.sym("guess", nx)
    m.p = ca.vertcat(problem.reference, guess, h)
    ocp.parameter_values, ocp.p_global_values = np.ones(m.p.numel()), np.ones(m.p_global.numel())
    m.disc_dyn_expr, m.disc_dyn_custom_jac_ux_expr = model.discretise(problem, h)

    cost.cost_type = cost.cost_type_e = "NONLINEAR_LS"
    # Damping is a residual that is zero at the guess, and so adds to the Hessian alone.
    moves = ca.sqrt(model.damping(problem)) * (problem.state - guess)
    residuals = ca.vertcat(problem.residuals, *moves.nonzeros())
    m.cost_y_expr, m.cost_y_expr_e = residuals, model.at_last_node(problem, residuals)
    cost.W = cost.W_e = np.eye(residuals.numel())
    cost.yref = cost.yref_e = np.zeros(residuals.numel())
    bounds.x0 = np.zeros(nx)
    bounds.idxbu, bounds.lbu, bounds.ubu = np.arange(nu), np.zeros(nu), np.ones(nu)
    if ng:
        m.con_h_expr_0 = m.con_h_expr = problem.soft_constraints
        m.con_h_expr_e = model.at_last_node(problem, problem.soft_constraints)
        bounds.lh_0 = bounds.lh = bounds.lh_e = np.full(ng, -ACADOS_INFTY)
        bounds.uh_0 = bounds.uh = bounds.uh_e = np.zeros(ng)
        bounds.idxsh_0 = bounds.idxsh = bounds.idxsh_e = np.arange(ng)
        cost.Zl_0 = cost.Zu_0 = cost.Zl = cost.Zu = cost.Zl_e = cost.Zu_e = np.ones(ng)
        cost.zl_0 = cost.zu_0 = cost.zl = cost.zu = cost.zl_e = cost.zu_e = np.zeros(ng)

    options.N_horizon, options.tf = problem.nodes, 1.0
    options.cost_scaling = np.ones(problem.nodes + 1)
    options.integrator_type, options.nlp_solver_type = "DISCRETE", "SQP_RTI"
    options.hessian_approx = "GAUSS_NEWTON"
    options.qp_solver_warm_start, options.nlp_solver_warm_start_first_qp = 1, True
    if method.block:
        options.qp_solver, options.hpipm_mode = "PARTIAL_CONDENSING_HPIPM", "SPEED"
        options.qp_solver_cond_N = -(-problem.nodes // method.block)
    else:
        options.qp_solver, options.qp_solver_iter_max = "FULL_CONDENSING_DAQP", 1000
    options.custom_update_filename, options.custom_update_copy = _STEP.name, False
    ocp.code_gen_options.code_export_directory = str(folder)
    return ocp


def _cython_interface(folder, options):
    """acados' Cython class, compiled. One object serves all solvers, as all have one name."""
    templates = Path(HOME, "interfaces/acados_template/acados_template")
    pyx, source = templates / f"{_MODULE}.pyx", compiler.CACHE / f"{_MODULE}.c"
    output = compiler.CACHE / f"{compiler.digest(pyx.read_text(), sys.version, np.__version__)}.o"
    if not output.exists():
        compiler.run(
            sys.executable, "-m", "cython", "-I", templates, "-I", folder, pyx, "-o", source
        )
        headers = f"-I{np.get_include()}", f"-I{sysconfig.get_path('include')}"
        compiler.gcc(output, "-c", source, *options, *headers)
    return output


def _library(problem, method):
    recipe = [Path(path).read_text() for path in (__file__, _STEP)]
    key = compiler.digest(model.fingerprint(problem), method, HOME, recipe)
    folder = compiler.CACHE / f"acados_{key}"
    library = folder / f"{_MODULE}.so"
    if not library.exists():
        from acados_template import AcadosOcpSolver

        compiler.announce(f"acados ({method})", problem)
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "CasADi version .* is not tested")
            # acados 0.5 wants the name of its JSON file, and 0.6 refuses it.
            wanted = "json_file" in inspect.signature(AcadosOcpSolver.generate).parameters
            named = {"json_file": str(folder / "peer.json")} if wanted else {}
            AcadosOcpSolver.generate(_describe(problem, method, folder), verbose=False, **named)
        parts = "", "acados", "blasfeo/include", "hpipm/include", "daqp/include"
        options = ["-DACADOS_WITH_DAQP", f"-I{folder}", *(f"-I{HOME}/include/{p}" for p in parts)]
        sources = [path for path in folder.rglob("*.c") if not path.name.startswith("main")]
        objects = [compiler.object_file(source, options) for source in (*sources, _STEP)]
        links = f"-L{HOME}/lib", f"-Wl,-rpath,{HOME}/lib,--disable-new-dtags", "-lacados"
        links += "-lhpipm", "-lblasfeo", "-lm"
        compiler.gcc(library, "-shared", *objects, _cython_interface(folder, options), *links)
    return library


class Acados:
    """Takes its weights, bounds and intervals from `like`, a `Solver` of the same problem.

    `inputs` holds the first input alone.
    """

    def __init__(self, problem, like, method):
        self.name, self.exact = f"acados ({method})", method.block is None
        spec = importlib.util.spec_from_file_location(_MODULE, _library(problem, method))
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        self._nodes = problem.nodes
        solver = self._solver = module.AcadosOcpSolverCython("peer", "SQP_RTI", problem.nodes)
        self.solve_alone = solver.solve
        """The iteration, with nothing set or read."""

        parts = like.initial_state, like.parameters, like.reference, like.inputs[:1]
        self._data = np.concatenate([part.ravel() for part in parts])
        views = np.split(self._data, np.cumsum([part.size for part in parts[:-1]]))
        self.initial_state, self.parameters, self.reference, self.inputs = (
            view.reshape(part.shape) for view, part in zip(views, parts, strict=True)
        )
        damped = np.ones(model.damping(problem).nnz())
        for node, interval in enumerate([*like.intervals, 1.0]):
            solver.set(node, "p", np.r_[like.reference[node], like.states[node], interval])
            solver.cost_set(node, "W", np.diag(np.r_[like.weights[node], damped]))
            if node < problem.nodes:
                solver.set(node, "lbu", like.lower)
                solver.set(node, "ubu", like.upper)
            if like.penalties.size:
                solver.cost_set(node, "Zu", like.penalties)
        self._step = solver.custom_update

    def restart(self, state, input):
        self._solver.reset()
        self.initial_state[:], self.inputs[:] = state, input
        for node in range(self._nodes + 1):
            self._solver.set(node, "x", self.initial_state)
            if node < self._nodes:
                self._solver.set(node, "u", self.inputs[0])

    def load(self):
        """Hand the state, parameters and reference over, for `solve_alone`."""
        self._step(self._data[: -self.inputs.size])

    def first_input(self):
        return self._solver.get(0, "u")

    def iterate(self):
        return self._step(self._data) == 0
