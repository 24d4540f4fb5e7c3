"""What the filter does for `adaptive` besides predicting and correcting, as compiled steps."""

import math

import casadi as ca

from gustline import jit
from gustline.control.estimation.evidence import tumbles
from gustline.control.estimation.kalman import Kalman
from gustline.control.estimation.noise import LEVELS, NoiseLevels
from gustline.control.estimation.unknowns import Unknowns
from gustline.control.given import GivenVehicle
from gustline.control.learning import bands, excitation, forgetting, notes
from gustline.control.learning.excitation import Motion
from gustline.control.learning.hyperparameters import Hyperparameters
from gustline.control.model.adaptive import AdaptiveForm, Knowledge, bounds, scaled_bounds
from gustline.control.model.symbols import clip
from gustline.control.signals import SENSORS, Innovations
from gustline.vehicle import GRAVITY, Vehicle
from gustline.vehicle.dynamics import RIGID_STATES, unpack
from gustline.vehicle.rotations import rotation_matrix

# What cannot be seen, such as the wind in a long hover, is doubted up to these deviations.
_CEILINGS = {"wind": (4, 4, 0.4), "lightness": 0.3, "health": 0.3, "force": 2, "torque": 0.1}
_CEILINGS |= {"rotor_drag": (0.15, 0.25), "linear_drag": 0.1, "translational_lift": 0.2}
_CEILINGS |= {"delay": 0.02, "torque_gain": 0.25}
_FAULT_CEILING = 0.03  # s of a sensor's lag, and rad of its mounting
_SCALE_CEILING = 0.15  # of the logarithm of the rates' scale
_OFFSET_MEMORY = 0.8  # s; what lasts longer passes to the wind, the mass or a rotor
_GUST_MEMORY = 0.15  # s more for each e-fold of the force's noise, so that gusts stay forces
# The share of the force's process noise that each term of drag gets too, at first.
_DRAG_DOUBTS = {"translational_lift": 0.3, "rotor_drag": 0.1, "linear_drag": 0.02}
_NOTABLE_WIND = 2.5e-3  # of the speed scale; smaller corrections are transported together
_NOTABLE_STRETCH = 0.05  # of the wind's variance
_LEAST_DRAG_SLOPE = 0.25  # 1/s, below which the wind is not moved to keep the drag the same
_SHOCK, _SHIELDED, _EXPOSED = 4.0, 0.3, 0.4  # standard deviations, and seconds
_LASTING, _PAYLOAD = 3.0, 0.1  # standard deviations, and the lightness' doubt after them
_BURDEN, _WEIGHING = 0.6, 0.3  # m/s² beyond which that frees the mass, and s
_TRIMMING = 0.3  # s
_CHANGING_DELAY, _MISFIT = 0.02, 2.0  # s/√s, and the e-folds of two variances from which it may be
_ROLL = 3  # its axis among the noise levels
_YOUNG = 0.5  # of full maturity
_CALM_FORCE, _GUSTY_FORCE = 2 * math.log(2e-3), 2 * math.log(0.05)  # its drift [m/s²/√s]
_STEADY_TIME = 2.0  # s, before the drag is held
_STEADY, _STIRRED = 0.5, 1.2  # the stirring below which that begins, and above which it ends
_JITTER = 0.1  # the share of the thrust that may be the controller's answer to noise
_LEAST_YAWING = 8.0  # times the gyroscope's variance; a hover's noise alone reaches 2
_SETTLING_PERIOD, _FOUND_GAIN, _SETTLED_GAIN = 10.0, 0.1, 1e-4  # s, and standard deviations


def _transport(form: AdaptiveForm) -> ca.Function:
    """M, such that adding M δθ to the wind's error keeps the drag's error what it was.

    A correction moves the point of linearisation. Left alone, the filter would read the same
    force at the new point as fresh evidence, and grow sure of a wrong split of drag and wind.
    """
    θ, rigid, scale = form.fields.vector, ca.SX.sym("rigid", RIGID_STATES), ca.SX.sym("scale")
    state, change = unpack(rigid), ca.SX.sym("change", θ.numel())
    airspeed = rotation_matrix(state.quaternion_wxyz).T @ (state.velocity - form.fields.wind)
    H = jit.jacobian(form.drag(θ, airspeed, 1, scale), θ)
    G = H[:, form.fields.places["wind"]]
    inverse = ca.inv(G.T @ G + _LEAST_DRAG_SLOPE**2 * ca.SX.eye(3)) @ G.T
    M = inverse @ (ca.substitute(H, θ, θ - change) - H)
    return ca.Function("transport", [rigid, θ, change, scale], [M], {"cse": True})


def set_up(
    routine: jit.Routine,
    form: AdaptiveForm,
    vehicle: Vehicle,
    prior: Knowledge,
    start: Knowledge,
    adapt_hyperparameters: bool,
) -> None:
    routine["filter.least"][:], routine["filter.most"][:] = bounds(form, vehicle)
    routine["filter.variance_ceilings"][:] = form.fields.pack(0.0, **_CEILINGS) ** 2
    routine["filter.first_hyperparameters"][:] = prior.hyperparameters
    routine["filter.tunes_hyperparameters"][:] = adapt_hyperparameters
    for note in ("first", "trusted"):
        notes.write(routine, note, start)


def scale_bounds(
    program: jit.Program, form: AdaptiveForm, mass: ca.SX, scale: ca.SX, delay: ca.SX
) -> None:
    """What follows the vehicle's mass [kg], its speed scale [m/s] and the stated delay [s]."""
    least, most = program.arrays["filter.least"], program.arrays["filter.most"]
    places = form.fields.places
    pairs = [(program.arrays["filter.speed_scale"], scale), (least[places["delay"]], -delay)]
    for name, (low, high) in scaled_bounds(mass, scale).items():
        pairs += (least[places[name]], low), (most[places[name]], high)
    jit.assign(*pairs)


def knowledge(routine: jit.Routine, form: AdaptiveForm, withheld: bool) -> Knowledge:
    own = slice(-form.size, None)
    arrays = [routine["filter.mean"][own], routine["filter.covariance"][own, own]]
    arrays += routine["filter.hyperparameters"], routine["filter.weight_variances"]
    if routine.record(LearningMemory).drag_fixed:
        places = form.fields.places
        drag, up = slice(places["flapping"].start, None), places["wind"].stop - 1
        arrays[1], aside = arrays[1].copy(), notes.unpacked(routine["filter.set_aside"], form.size)
        arrays[1][drag, drag], arrays[1][up, up] = aside[drag, drag], aside[up, up]
    if withheld:
        arrays = list(vars(notes.read(routine, "trusted")).values())
    known = Knowledge(*(array.astype(float) for array in arrays))
    levels, fastest = routine.record(NoiseLevels).present[0], routine.record(Motion).fastest
    spins = routine.record(GivenVehicle).rotor_spins
    errors = bands.model_errors(form, known.mean, levels, fastest, spins)
    known.covariance.flat[:: form.size + 1] += errors
    return known


class LearningMemory(jit.Record):
    shielded_for = jit.field("s")  # more, after a shock
    last_surprise = jit.field("standard deviations", 3)  # of the velocity
    since_settling = jit.field("s")
    steady_for = jit.field("s")
    drag_fixed = jit.flag()  # its doubt, with all that it shares with the rest, is set aside
    untransported = jit.field("see the form", "learned")


class Adaptation:
    def __init__(
        self, program: jit.Program, unknowns: Unknowns, kalman: Kalman, x: jit.View
    ) -> None:
        form = unknowns.model.form
        assert isinstance(form, AdaptiveForm)
        self._kalman, self._form, self._x, size = kalman, form, x, form.size
        self._first, self._places = unknowns.first_parameter, unknowns.places
        self._by_rates = unknowns.model.by_rates
        program.sizes["lasting"] = len(forgetting.entries(self._places))
        self._memory, self._motion = program.record(LearningMemory), program.record(Motion)
        self._forgetting = program.record(forgetting.ForgettingMemory)
        self._ceilings = program.array("variance_ceilings", size)
        self._low, self._high = program.array("least", size), program.array("most", size)
        self._scale = program.array("speed_scale")
        self._transport = program.array("transport", 3, len(kalman.mean))
        self._hyperparameters = Hyperparameters(program, kalman, form.harmonics)
        self._holding = kalman.hold_all_from(self._places["flapping"].start)
        known = kalman.mean[self._first :], kalman.covariance[self._first :, self._first :]
        self._covariance, self._set_aside = known[1], notes.Triangle(program, "set_aside", size)
        self._notes = notes.Notes(program, Knowledge(*known, *self._hyperparameters.known))
        self.trusted = self._notes.trusted.mean
        self.note_knowledge = program.procedure(self._note)
        self.take_back = program.procedure(self._take_back)

    def _note(self) -> None:
        # While a shock is still being explained, the values may overshoot.
        with jit.when(self._memory.shielded_for <= 0):
            self._notes.note()
            with jit.when(self._memory.drag_fixed):
                self._notes.noted.covariance.copy(self._set_aside)

    def forget_notes(self) -> None:
        self._notes.forget()

    def note_delay(self, excess: jit.Value) -> None:
        self.trusted[self._form.fields.places["delay"].start] = excess

    def _take_back(self) -> None:
        self._notes.take_back()
        self._kalman.decouple(self._first)
        for record in (self._forgetting, self._motion):
            record.clear()
        self._memory.update(since_settling=0, steady_for=0, drag_fixed=0, untransported=0)
        self._holding[()] = 1.0

    def watch_for_shock(self, innovations: Innovations) -> None:
        memory, lightness = self._memory, self._places["lightness"].start
        P = self._kalman.covariance
        for name in ("velocity", "body_rates"):
            sensor = SENSORS.index(name)
            for i in range(3):
                surprise = innovations.values[sensor, i] / innovations.deviations[sensor, i]
                surprise *= innovations.fused[sensor]
                with jit.when((abs(surprise) > _SHOCK) & (memory.shielded_for < -_EXPOSED)):
                    memory.shielded_for = _SHIELDED
                # In the velocity, and twice in a row, it is most likely a payload.
                if name == "velocity":
                    lasting = surprise * memory.last_surprise[i] > _LASTING**2
                    with jit.when((memory.shielded_for > -_EXPOSED) & lasting):
                        P[lightness, lightness] = jit.maximum(P[lightness, lightness], _PAYLOAD**2)
                    memory.last_surprise[i] = surprise

    def screen(self, F: jit.View, elapsed: jit.Value, known_for: jit.Value) -> None:
        """Take out of the step's Jacobian what would pass for evidence, and is none."""
        places, motion = self._places, self._motion

        def leave_out(first: int, last: int) -> None:
            for row in jit.loop(len(F)):
                for column in range(first, last):
                    F[row, column] = 0.0

        # A shock is seldom the inertia's, the lag's or the delay's. They are then exposed for a
        # while, since a wrong one causes shocks too.
        self._memory.shielded_for -= elapsed
        with jit.when(self._memory.shielded_for > 0):
            leave_out(places["torque_gain"].start, places["delay"].stop)
        if not self._by_rates:
            # A vehicle that is handed over loses its trim, which would pass for slow motors.
            with jit.when(known_for < _TRIMMING):
                leave_out(places["torque_gain"].start, places["lag"].stop)
        with jit.when(motion.yawing < _LEAST_YAWING):
            leave_out(places["torque_gain"].stop - 1, places["torque_gain"].stop)

        # Airflow turns a vehicle in more ways than the model has, so a torque tells of no wind.
        for name in ("attitude", "body_rates"):
            jit.assign((F[places[name], places["wind"]], 0))

        # The mass is weighed by the usual thrust, without its jitter.
        thrust = sum(self._x[i] for i in range(RIGID_STATES, len(self._x)))
        usual = jit.minimum(jit.maximum(motion.usual_thrust / thrust, 1 - _JITTER), 1 + _JITTER)
        with jit.when(motion.usual_thrust > 0):
            weighing = F[places["velocity"], places["lightness"].start : places["health"].stop]
            for row in range(len(weighing)):
                jit.scale(weighing[row], usual)

    def drift(self, elapsed: jit.View, levels: NoiseLevels, gentle: ca.SX) -> None:
        """Let the changing parameters wander, and the offsets fade."""
        form, h, places = self._form, jit.read(elapsed), self._places
        variances, scale = self._kalman.covariance.diagonal, jit.read(self._scale)
        now, motion, pushes = jit.read(variances), self._motion.symbols, levels.variance("push")
        rates = ca.SX(len(variances), 1)
        rates[forgetting.entries(places)] = self._forgetting.symbols.rate
        rates[places["position_lag"]] *= gentle
        if not self._by_rates:
            # A delay that has changed passes for noise in the turning, and is then never found.
            risen = sum(levels.over_least(name)[_ROLL] for name in ("rate", "push"))
            rates[places["delay"]] += _CHANGING_DELAY**2 * clip(risen / _MISFIT - 1, 0, 1)
        # A payload that caused no shock shows as a vertical force.
        burden = jit.read(self._kalman.mean[places["force"]])[2]
        rates[places["lightness"]] += ca.fmax(burden**2 - _BURDEN**2, 0) / GRAVITY**2 / _WEIGHING
        first_noise = forgetting.first_force_noise(form, now[self._first :], motion, scale)
        rates[places["force"]] = ca.fmax(first_noise - pushes[:3], 0)
        # While forces go unexplained the drag is doubted too, so that a wrong one can be unlearned.
        unexplained = 2 * ca.fmax(first_noise[0], pushes[0]) * motion.inexperience / scale**2
        for name, share in _DRAG_DOUBTS.items():
            rates[places[name]] = (1 - jit.read(self._holding)) * unexplained * share
        ceilings = ca.vertcat(ca.repmat(_FAULT_CEILING**2, self._first), jit.read(self._ceilings))
        ceilings[places["rate_scale"]] = _SCALE_CEILING**2
        raised = now + clip(ceilings - now, 0, ca.densify(rates * h))
        changed = rates.sparsity().row()
        memory = _OFFSET_MEMORY + _GUST_MEMORY * ca.fmax(
            levels.logarithm("push")[0] - _CALM_FORCE, 0
        )
        fading = self._transport[0, :1]
        jit.assign(*((variances.at(i), raised[i]) for i in changed), (fading, 1 / (1 + h / memory)))
        factor = fading[0]
        fading[0] = 0.0
        last = self._places["force" if self._by_rates else "torque"].stop
        self._kalman.decay(slice(self._places["force"].start, last), factor)

    def learn(self, elapsed: jit.View, levels: NoiseLevels) -> None:
        """After a correction: adapt the forgetting and the hyperparameters, and bound θ."""
        kalman, first, memory = self._kalman, self._first, self._memory
        θ, lasting = kalman.mean[first:], forgetting.entries(self._places)
        h, scale = jit.read(elapsed), jit.read(self._scale)
        gyroscope = levels.variance("rate_noise")[-1]
        excitation.update(self._motion, jit.read(self._x), h, scale, gyroscope)
        tumbling = tumbles(unpack(jit.read(self._x)).body_rates)
        composure = (memory.symbols.shielded_for <= 0) / (1 + tumbling)
        change, expected = (jit.read(view)[lasting] for view in (kalman.change, kalman.explained))
        forgetting.update(self._forgetting, self._places, change, expected, composure, h)

        jit.add(memory.untransported, kalman.change[first:])
        x, y, z = (memory.untransported[i] for i in range(3))
        with jit.when(jit.sqrt(x * x + y * y + z * z) > _NOTABLE_WIND * self._scale[()]):
            self._transport_wind()
        with jit.when(self._holding[()].equals(0)):
            # Gusts would pass for detail in the drag. At first, though, it is the other way round.
            calm = levels.present[0, LEVELS.places["push"].start] < _GUSTY_FORCE
            with jit.when(calm | (self._motion.inexperience > 0.5)):
                self._hyperparameters.tune()
        self._settle_roll_gain(elapsed[()])
        self._hold_in_steady_flight(elapsed[()])
        for i in jit.loop(len(θ)):
            θ[i] = jit.minimum(jit.maximum(θ[i], self._low[i]), self._high[i])

    def _hold_in_steady_flight(self, elapsed: jit.Value) -> None:
        """Nothing then tells the drag from wind and mass, and false evidence would add up."""
        memory, motion = self._memory, self._motion
        steady = motion.stirring < jit.select(memory.drag_fixed, _STIRRED, _STEADY)
        memory.steady_for = jit.select(steady, memory.steady_for + elapsed, 0.0)
        # At the start and after a shock, the wind, the mass and the rotors are found first.
        fixed = steady & (memory.drag_fixed | (memory.steady_for > _STEADY_TIME))
        fixed |= motion.maturity < _YOUNG
        self._holding[()] = jit.select(fixed | (memory.shielded_for > 0), 1.0, 0.0)
        # Held for long, a doubt that is never resolved would keep the filter from settling.
        with jit.when(fixed & ~memory.drag_fixed):
            self._set_aside.keep(self._covariance)
            self._kalman.fix(self._places["flapping"].start, len(self._kalman.mean))
            # Nor does anything tell a vertical wind from the mass.
            self._kalman.fix(self._places["wind"].stop - 1, self._places["wind"].stop)
        with jit.when(memory.drag_fixed & ~fixed):
            self._set_aside.restore(self._covariance)
            self._kalman.decouple(self._first)
        memory.drag_fixed = fixed

    def _transport_wind(self) -> None:
        kalman, first, M = self._kalman, self._first, self._transport
        point = self._x[:RIGID_STATES], kalman.mean[first:], self._memory.untransported
        jit.call(_transport(self._form), *point, self._scale, M[:, first:])
        self._memory.update(untransported=0)
        kalman.shear(self._places["wind"].start, M)
        # That can stretch the wind's doubt past its prior, which is then applied again.
        for i in jit.loop(3):
            surplus = 1 / self._ceilings[i] - 1 / kalman.covariance[first + i, first + i]
            with jit.when(surplus * self._ceilings[i] > _NOTABLE_STRETCH):
                kalman.add_precision(first + i, surplus)

    def _settle_roll_gain(self, elapsed: jit.Value) -> None:
        """Stronger rotors on a heavier body, with more inertia and drag, would fly the same.

        Nothing stops a drift along that line, unless one of those is fixed. So once the roll's gain
        is found, its variance is halved again and again.
        """
        if self._by_rates:
            return
        kalman, roll, memory = self._kalman, self._places["torque_gain"].start, self._memory
        memory.since_settling += elapsed
        variance = kalman.covariance[roll, roll]
        found = (variance < _FOUND_GAIN**2) & (variance > _SETTLED_GAIN**2)
        with jit.when(found & (memory.since_settling > _SETTLING_PERIOD)):
            memory.since_settling = 0.0
            kalman.add_precision(roll, 1 / variance, about=kalman.mean[roll])
