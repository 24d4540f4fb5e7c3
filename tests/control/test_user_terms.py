"""Costs and constraints of a user's. Every flight here shares one compiled structure."""

import copy
import math
import pickle

import casadi as ca
import numpy as np
import pytest

from gustline import Controller, InputError, State, Status, Vehicle
from gustline.control import Constraint, Cost
from gustline.control.model.dynamics import Model
from gustline.control.mpc.problem import Formulation, TrackingProblem
from gustline.control.mpc.user_terms import UserTerms
from gustline.jit.identity import identity
from gustline.sim import RotorFault, Scenario, Simulation
from gustline.vehicle.rotations import heading, rotation_matrix

VEHICLE, HOME = Vehicle.load("hummingbird"), (0.0, 0.0, 5.0)
IDLE = {"point": (9, 0, 5), "gaze": 0, "band": (-100, 100), "edge": 100, "most_thrust": 1}


def azimuth(state, point):
    sight = rotation_matrix(state.quaternion_wxyz).T @ (point - state.position)
    return ca.atan2(sight[1], sight[0])


def band(node):
    (low, high), z = ca.vertsplit(node.parameters.band), node.state.position[2]
    return Constraint("band", [low - z, z - high], 1e5)


TERMS = [
    lambda n: Cost("gaze", azimuth(n.state, n.parameters.point), n.parameters.gaze),
    band,
    lambda n: Cost("fragile", ca.sqrt(n.parameters.edge - n.state.position[0]), 1e-3),
    lambda n: Constraint("quiet", n.input - n.parameters.most_thrust, 1e4),
]


def made(**parameters):
    return Controller(VEHICLE, HOME, terms=TERMS, parameters=IDLE | parameters)


class Flown:
    def __init__(self, controller, scenario=None):
        self.controller = controller
        self.world = Simulation(VEHICLE, scenario or Scenario(), State.at_rest(HOME))

    def on(self, seconds):
        """The statuses that were given meanwhile."""
        statuses, self.commands = set(), []
        for _ in range(round(100 * seconds)):
            command = self.controller.step(self.world.time, self.world.sense())
            self.world.advance(command)
            statuses.add(command.status)
            self.commands.append(command.thrust_fractions)
        self.state = self.world.sense()
        return statuses


@pytest.mark.parametrize("weight", [0.3, 30])
def test_a_cost_with_a_heading_has_the_yaw_until_its_weight_is_0(weight):
    flight = Flown(made(point=(-6, 6, 5), gaze=weight))
    assert flight.on(5) <= {Status.OK, Status.SATURATED}
    assert float(heading(flight.state.quaternion_wxyz)) == pytest.approx(0.75 * np.pi, abs=0.01)
    np.testing.assert_allclose(flight.state.position, HOME, atol=0.01)
    flight.controller.set_parameters(gaze=0)
    assert flight.on(5) == {Status.OK}
    assert float(heading(flight.state.quaternion_wxyz)) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(("limits", "height"), [((0, 2), 2), ((8, 20), 8), ((5.15, 20), 5.15)])
def test_a_constraint_holds_the_vehicle_off_its_path_with_no_alarm(limits, height):
    flight = Flown(made(band=limits))
    assert flight.on(8) <= {Status.OK, Status.SATURATED}
    assert flight.state.position[2] == pytest.approx(height, abs=0.03)
    assert np.ptp(flight.commands[-100:]) < 0.01
    flight.controller.set_parameters(band=IDLE["band"])
    assert flight.on(5) == {Status.OK}
    np.testing.assert_allclose(flight.state.position, HOME, atol=0.01)


def test_being_held_far_off_is_reported():
    flight = Flown(made(band=(12, 20)))
    assert Status.OUT_OF_CONTROL not in flight.on(8)
    assert flight.on(0.1) == {Status.DEGRADED}
    assert "held over 5 m off its path" in flight.controller.diagnosis
    assert flight.state.position[2] == pytest.approx(12, abs=0.03)


def test_a_lost_rotor_is_still_reported():
    fault = Scenario(rotor_fault=RotorFault(time=3.0, rotor=0, health=0.0))
    flight = Flown(made(band=(7, 20), point=(0, 9, 5), gaze=10), fault)
    assert Status.OUT_OF_CONTROL not in flight.on(3)
    assert Status.OUT_OF_CONTROL in flight.on(1.2)


def test_a_term_that_stops_being_finite_is_set_aside_alone_and_comes_back():
    flight = Flown(made(edge=1, point=(3, 9, 5), gaze=10))
    assert flight.on(2) == {Status.OK}
    flight.controller.set_reference((3, 0, 5))
    assert flight.on(4) <= {Status.OK, Status.DEGRADED}
    assert flight.on(0.1) == {Status.DEGRADED}
    assert "without the cost 'fragile': a value" in flight.controller.diagnosis
    np.testing.assert_allclose(flight.state.position, (3, 0, 5), atol=0.01)
    assert float(heading(flight.state.quaternion_wxyz)) == pytest.approx(np.pi / 2, abs=0.01)
    flight.controller.set_parameters(edge=100)
    flight.on(1.1)
    assert flight.on(0.1) == {Status.OK} and flight.controller.diagnosis is None


@pytest.mark.parametrize("wild", [{"edge": -1}, {"gaze": 1e300, "point": (0, 9, 5)}], ids=str)
def test_the_commands_do_not_show_it(wild):
    flights = [Flown(made()), Flown(made())]
    for flight in flights:
        flight.on(0.5)
    flights[0].controller.set_parameters(**wild)
    assert [flight.on(1) for flight in flights] == [{Status.DEGRADED}, {Status.OK}]
    np.testing.assert_allclose(flights[0].commands, flights[1].commands, atol=1e-4)


def test_a_solve_that_fails_is_repeated_without_the_terms():
    flight = Flown(made())
    flight.on(0.5)
    flight.controller._routine["solver.budget"][:] = 1  # too few to find a new active set
    flight.controller.set_parameters(most_thrust=0.2)
    assert flight.on(1) == {Status.DEGRADED}
    assert "no safe plan" in flight.controller.diagnosis
    np.testing.assert_allclose(flight.state.position, HOME, atol=0.005)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))])
def test_a_copy_goes_on_alike_with_parameters_of_its_own(clone):
    original = made(gaze=10)
    original.step(0.0, State.at_rest(HOME))
    same, other = clone(original), clone(original)
    other.set_parameters(point=(9, 3, 5))
    a, b, c = (x.step(0.01, State.at_rest(HOME)).thrust_fractions for x in (original, same, other))
    np.testing.assert_array_equal(a, b)
    assert np.abs(a - c).max() > 0.01


def test_the_code_is_keyed_by_the_expression_and_not_by_the_values():
    def key(height, scale=1.0):
        def term(node):
            return Cost("low", node.state.position[2] - height, node.parameters.scale)

        return identity(UserTerms(term, {"scale": scale}, VEHICLE, "rotors", HOME).form)

    assert key(1.0) == key(1.0, scale=5.0) != key(1.0 + 1e-12)


@pytest.mark.parametrize(
    ("residual", "weight", "complaint"),
    [
        (lambda n: 1 / n.state.velocity[0], 1, "not finite.* in hover"),
        (lambda n: math.sin(n.state.position[0]), 1, "not finite"),
        (lambda n: ca.norm_2(n.state.velocity), 1, "no finite derivative"),
        (lambda n: ca.log(n.state.velocity[0] + 0.1), 1, "not finite.* in gentle motion"),
        (lambda n: n.state.position, -1, "weight -1"),
        (lambda n: n.state.position, math.inf, "weight inf"),
        (lambda n: n.state.position, (1, 2), "one weight, or 3"),
        (lambda n: n.state.position - ca.SX.sym("mine"), 1, "holds symbols"),
        (lambda n: n.goal.position, 1, "neither the state nor the input"),
        (lambda n: ca.repmat(n.state.position, 40), 1, "100 entries"),
    ],
)
@pytest.mark.parametrize("kind", [Cost, Constraint])
def test_a_bad_term_is_refused_by_name(kind, residual, weight, complaint):
    with pytest.raises(InputError, match=complaint) as refusal:
        Controller(VEHICLE, HOME, terms=lambda node: kind("odd", residual(node), weight))
    assert "'odd'" in str(refusal.value)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"point": (0, math.nan, 0)}, "'point' is not finite"),
        ({"point": (1, 2)}, "'point' has shape"),
        ({"gaze": -1}, "'gaze' has the weight -1"),
        ({"pont": 1}, "no parameter 'pont'.* point, gaze"),
    ],
)
def test_bad_parameters_are_refused_and_change_nothing(given, complaint):
    controller = made()
    before = controller._routine.memory.copy()
    with pytest.raises(InputError, match=complaint):
        controller.set_parameters(edge=50, **given)
    np.testing.assert_array_equal(controller._routine.memory, before)


def test_the_converged_plan_is_ipopts():
    """IPOPT gets the problem of a controller with no terms, and these written out again."""
    point, gaze, high, most = np.array([6.0, 2, 5]), 10.0, 5.003, 0.33
    controller = made(point=point, gaze=gaze, band=(0, high), most_thrust=most)
    controller.step(0.0, State(HOME, (1, 0, 0, 0), (0.1, 0, 0.1), (0, 0, 0)))
    routine, structure = controller._routine, controller._structure
    routine["solver.step_length"][:], routine["solver.parameters"][-1] = 0.5, 0  # no effort
    for _ in range(500):
        routine.procedure("solver.main")()
    states, inputs = routine["solver.states"], routine["solver.inputs"][:-1]

    model = Model(4, "rotors", structure.form)
    plain = TrackingProblem(model, Formulation.of(controller.settings, False)).problem
    given = [plain.state, plain.input, plain.parameters, plain.reference]
    lags = ca.vertcat(*plain.lags.values())
    f, r = (ca.Function("f", given, [each]) for each in (plain.dynamics, plain.residuals))
    p = routine["solver.parameters"][: plain.parameters.numel()]
    lag = ca.Function("lag", [plain.parameters], [lags])(p)
    x, u = ca.SX.sym("x", *states.T.shape), ca.SX.sym("u", *inputs.T.shape)
    over_z, over_u = ca.SX.sym("over_z", len(states)), ca.SX.sym("over_u", u.shape)
    cost, gaps = 1e5 * ca.sumsqr(over_z) + 1e4 * ca.sumsqr(over_u), [x[:, 0] - states[0]]
    for k, h in enumerate([*routine["solver.intervals"], 0]):
        y, here = routine["solver.reference"][k, : plain.reference.numel()], x[:, k]
        held = u[:, k] if h else ca.DM.zeros(4)
        weights = routine["solver.weights"][k, : plain.residuals.numel()]
        own = gaze * azimuth(State(here[:3], here[3:7]), point) ** 2 + 1e-3 * (100 - here[0])
        cost += ca.dot(weights, r(here, held, p, y) ** 2)
        cost += own * (h or controller.settings.horizon.terminal_time)
        if h:  # RK4, with the motors' lag solved exactly

            def after(time, slope, here=here, held=held):
                thrusts = held + (here[13:] - held) * ca.exp(-time / lag)
                return ca.vertcat((here + time * slope)[:13], thrusts)

            slopes = [f(here, held, p, y)]
            for time in (h / 2, h / 2, h):
                slopes.append(f(after(time, slopes[-1]), held, p, y))
            gaps.append(x[:, k + 1] - after(h, ca.horzcat(*slopes) @ ca.DM([1, 2, 2, 1]) / 6))
    equal, below = ca.vertcat(*gaps), ca.veccat(x[2, :].T - high - over_z, u - most - over_u)
    nlp = {"x": ca.veccat(u, x, over_z, over_u), "f": cost / 2, "g": ca.vertcat(equal, below)}
    options = {"tol": 1e-10, "bound_relax_factor": 0, "print_level": 0, "sb": "yes"}
    peer = ca.nlpsol("peer", "ipopt", nlp, {"ipopt": options, "print_time": False})
    free = np.full(nlp["x"].numel() - inputs.size, np.inf)
    guess = np.r_[np.full(inputs.size, 0.3), np.tile(states[0], len(states))]
    answer = peer(
        x0=np.r_[guess, np.zeros(nlp["x"].numel() - guess.size)],
        lbx=np.r_[np.tile(routine["solver.lower"], len(inputs)), -free],
        ubx=np.r_[np.ones(inputs.size), free],
        lbg=np.r_[np.zeros(equal.numel()), np.full(below.numel(), -np.inf)],
        ubg=0,
    )["x"].full()[: guess.size, 0]
    assert peer.stats()["success"]
    np.testing.assert_allclose(np.r_[inputs.ravel(), states.ravel()], answer, rtol=0, atol=1e-6)
    assert inputs.max() > most and states[:, 2].max() > high
