"""The filter of docs/mathematics.md in plain NumPy, as it runs for the learner `none`.

It shares only tuned constants with the compiled one. The motion is integrated in small steps, every
Jacobian is a finite difference, and rotations are SciPy's. A point is a dict of named arrays, with
one row for each perturbation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gustline.control.estimation import (
    evidence,
    fusion,
    prediction,
    priors,
    process,
    scatter,
    unknowns,
    vibration,
)
from gustline.control.estimation.filter import (
    _ATTITUDE_VIBRATION,
    _FIRST_VIBRATION,
    _FORCE_VIBRATION,
    _HANDED_OVER,
    _LAG_AS_NOISE,
    _WITHOUT_GYROSCOPE,
)
from gustline.control.estimation.vibration import _FAINT, _MEMORY, _MOTION, _SUDDEN
from gustline.vehicle import GRAVITY

UP = np.array([0.0, 0.0, 1.0])
MOTION_SENSORS = ("position", "quaternion_wxyz", "velocity", "body_rates")
FORCE_SENSORS = ("specific_force", "rotor_speeds")
LAGS = {
    "quaternion_wxyz": "attitude_lag",
    "velocity": "velocity_lag",
    "body_rates": "gyroscope_lag",
    "specific_force": "accelerometer_lag",
    "rotor_speeds": "thrust_lag",
}
_NUDGE, _SUBSTEPS = 1e-6, 2


def propagated(P, F, Q):
    P = F @ P @ F.T + Q
    return (P + P.T) / 2


def corrected(P, H, R, free):
    """The gain and Joseph's covariance, where only the first `free` entries may be corrected."""
    K = np.linalg.solve(H @ P @ H.T + R, H @ P).T
    K[free:] = 0
    rest = np.eye(len(P)) - K @ H
    return K, rest @ P @ rest.T + K @ R @ K.T


def rotation(quaternion_wxyz):
    return Rotation.from_quat(np.roll(np.atleast_2d(quaternion_wxyz), -1, axis=1))


def slope(values):
    """Of what was evaluated at `PlainFilter.nudged`."""
    ahead, behind = np.split(values[1:], 2)
    return (ahead - behind).T / (2 * _NUDGE)


class Physics:
    def __init__(self, vehicle, by_rates, rate_lag):
        self.vehicle, self.by_rates, self.rate_lag = vehicle, by_rates, rate_lag
        self.hover, self.motor_lag = vehicle.hover_fractions.mean(), vehicle.motor.time_constant
        self.inverse_inertia = np.linalg.inv(vehicle.inertia_matrix)
        self.torque_unit = vehicle.mass * GRAVITY * vehicle.arm

    def thrust_rates(self, x, u):
        """Linearised, where it is not integrated."""
        return (u[: x["thrusts"].shape[1]] - x["thrusts"]) / self.motor_lag

    def accelerations(self, x, u):
        """The specific force and the angular acceleration."""
        vehicle, ω, motor = self.vehicle, x["body_rates"], self.vehicle.motor
        wrench = x["thrusts"] * np.ones(vehicle.rotor_count) @ vehicle.allocation.T
        force = wrench[:, :1] * UP / vehicle.mass + x["attitude"].inv().apply(x["force"])
        torque = x["torque"] * self.torque_unit
        if self.by_rates:
            lever = np.pad(x["imbalance"], ((0, 0), (0, 1))) * vehicle.arm
            torque = torque + lever * (wrench[:, :1] - vehicle.mass * GRAVITY)
            return force, x["turning"] + torque @ self.inverse_inertia
        spin_up = self.thrust_rates(x, u) / 2 / self.hover**0.5 * motor.max_speed
        torque = torque + np.outer(spin_up @ vehicle.levers[3] * motor.rotor_inertia, UP)
        torque += x["spin_up"] * np.outer(self.thrust_rates(x, u) @ vehicle.allocation[3], UP)
        torque += wrench[:, 1:] - np.cross(ω, ω @ vehicle.inertia_matrix)
        return force, torque @ self.inverse_inertia

    def velocity_of(self, x, place):
        return (
            x["velocity"] + x["attitude"].apply(np.cross(x["body_rates"], place)) * self.vehicle.arm
        )

    def felt(self, x, u):
        """The specific force at the accelerometer's place."""
        force, turning = self.accelerations(x, u)
        ω, place = x["body_rates"], x["accelerometer_place"] * self.vehicle.arm
        return force + np.cross(turning, place) + np.cross(ω, np.cross(ω, place))

    def derivative(self, x, u):
        force, turning = self.accelerations(x, u)
        wanted = u[: x["thrusts"].shape[1]]
        speeds, wanted = (np.sqrt(f + process._THRUST_OFFSET) for f in (x["thrusts"], wanted))
        rates = {
            "position": self.velocity_of(x, x["tracked_height"] * UP),
            "attitude": x["body_rates"],
            "velocity": x["attitude"].apply(force) - GRAVITY * UP,
            "body_rates": turning,
            "thrusts": 2 * speeds * (wanted - speeds) / self.motor_lag,
        }
        if self.by_rates:
            error = np.exp(x["rate_scale"] * (1 - UP)) * u[1:] - x["body_rates"]
            inner_lag = unknowns._INNER_LAG * np.exp(x["loop_shape"]) * self.rate_lag
            asked = (error + x["integral_gain"] * x["windup"]) / self.rate_lag
            rates["turning"] = (asked - x["turning"]) / inner_lag
            rates["windup"] = error - x["gyroscope_bias"] - x["windup"] / process._WINDUP_MEMORY
        return rates

    def trail(self, x, u, lag):
        """The present position less the late one."""
        return lag * x["velocity"] - lag**2 / 2 * self.derivative(x, u)["velocity"]

    def advanced(self, x, u, h, lag):
        x = plus(x, {"position": self.trail(x, u, lag)})
        for dt in [h / _SUBSTEPS] * _SUBSTEPS:
            slopes = [self.derivative(x, u)]
            for share in (0.5, 0.5, 1.0):
                step = {name: share * dt * rate for name, rate in slopes[-1].items()}
                slopes.append(self.derivative(plus(x, step), u))
            a, b, c, d = slopes
            x = plus(x, {n: dt / 6 * (a[n] + 2 * b[n] + 2 * c[n] + d[n]) for n in a})
        return plus(x, {"position": -self.trail(x, u, lag)})

    def trends(self, x, u):
        """How fast what each sensor reads is changing."""
        rates, thrusts = self.derivative(x, u), self.thrust_rates(x, u)
        return {
            "position": rates["position"],
            "quaternion_wxyz": x["body_rates"],
            "velocity": rates["velocity"],
            "body_rates": rates["body_rates"],
            "specific_force": np.outer(GRAVITY / self.hover * thrusts.mean(1), UP),
            "rotor_speeds": thrusts,
        }


def plus(x, change):
    """The attitude's change is a rotation vector in the body frame."""
    return x | {
        name: x[name] * Rotation.from_rotvec(step) if name == "attitude" else x[name] + step
        for name, step in change.items()
    }


def minus(x, origin, places):
    """(rows, entries): what `plus` would have to add to the origin."""
    turn = (origin["attitude"].inv() * x["attitude"]).as_rotvec()
    return np.hstack([turn if name == "attitude" else x[name] - origin[name] for name in places])


def lag_of(x, sensor):
    return x[LAGS[sensor]] + (sensor == "velocity") * x["position_lag"]


def first(x):
    return {name: value[:1] for name, value in x.items()}


@dataclass
class Shaking:
    at_first: float
    last: np.ndarray  # x and y, of the last reading and of the one before
    count: float
    variance: float

    def update(self, reading):
        readings = np.c_[reading[:2], self.last]
        seen = np.mean(np.diff(readings, 2) ** 2) / 6
        seen = min(seen, _SUDDEN**2 * self.variance + (_FAINT * self.at_first) ** 2)
        if self.count < 2:
            step = np.sum((readings[:, 0] - readings[:, 1]) ** 2) if self.count else np.inf
            self.variance = np.clip(step - (_MOTION * self.at_first) ** 2, 0, self.at_first**2)
        else:
            self.variance += (seen - self.variance) / (self.count - 1)
        self.last, self.count = readings[:, :2], min(self.count + 1, _MEMORY)


@dataclass
class Hum:
    smooth: np.ndarray  # x and y, smoothed once, twice and three times
    variance: float

    def update(self, reading, h):
        share, value = h / (h + vibration._HUM_TIME), reading[:2]
        for stage in self.smooth.T:
            stage += share * (value - stage)
            value = stage
        seen = vibration._HUM_GAIN / share * np.mean(np.diff(self.smooth, 2) ** 2)
        seen = min(seen, vibration._SUDDEN_HUM**2 * self.variance + vibration._FAINT_HUM**2)
        self.variance += h / (h + vibration._HUM_MEMORY) * (seen - self.variance)


@dataclass
class PlainFilter:
    physics: Physics
    places: dict  # of each name in the covariance
    x: dict
    P: np.ndarray
    acting: np.ndarray
    recent: dict  # by sensor: the change of its trend within its lag
    last: dict  # by sensor: its last reading
    rejections: dict
    leap: float  # the attitude's first innovation that was rejected
    age: dict  # by sensor: since it was fused
    smooth_acceleration: np.ndarray
    surging: np.ndarray
    surprise: np.ndarray
    startled: float
    composure: float
    wary_for: float  # more, in which the position's lag is not learned
    flown_for: float
    known_for: float  # the inputs
    delay: float
    elapsed: float  # in each step
    shaking: dict  # by sensor
    hum: Hum
    jitter: float  # s, of the stamps
    F: np.ndarray | None = None  # of the last prediction, as is Q
    Q: np.ndarray | None = None
    fused: list | None = None  # each H and R of the last correction

    def moved(self, errors):
        return plus(self.x, {name: errors[:, place] for name, place in self.places.items()})

    def nudged(self):
        """The estimate, then each entry raised, then each lowered."""
        steps = _NUDGE * np.eye(len(self.P))
        x = self.moved(np.vstack([0 * steps[0], steps, -steps]))
        return x | {"windup": self.x["windup"]}

    def add_variance(self, name, variance):
        entries = np.arange(len(self.P))[self.places[name]]
        self.P[entries, entries] += variance

    def variance(self, name):
        return self.P.diagonal()[self.places[name]]

    def telling(self, least):
        return np.clip(np.sum(self.smooth_acceleration**2) / least**2 - 1, 0, 1)

    @property
    def lag_weight(self):
        return self.composure**0.5 * (self.wary_for <= 0)

    def predict(self, u, h, levels, learning):
        """`u` is the mean of the commands that acted. `levels` are the noise's variances."""
        physics, before = self.physics, self.physics.trends(self.x, self.acting)
        nudged = self.nudged()
        after = physics.advanced(nudged, u, h, learning * nudged["position_lag"])
        self.F = slope(minus(after, first(after), self.places))
        self.F[:12, self.places["tracked_height"]] *= self.composure
        self.F[:12, self.places["position_lag"]] *= self.lag_weight
        if physics.by_rates:
            unmet = (np.exp(self.x["rate_scale"]) * u[1:] - self.x["body_rates"])[0, :2]
            obeys = np.linalg.norm(unmet) < process._TILT_OBEYS
            self.F[: self.places["turning"].stop, self.places["rate_scale"]] *= learning * obeys
        noise, change = np.zeros(len(self.P)), (after["thrusts"][0] - self.x["thrusts"][0])
        noise[:12] = np.r_[levels["value"], levels["rate"]] * h
        authority = physics.torque_unit * physics.inverse_inertia.diagonal()
        if not learning:
            blind = prediction._BLIND_VELOCITY_DRIFT, prediction._BLIND_RATE_DRIFT * authority[0]
            noise[6:12] += np.repeat(blind, 3) ** 2 * h
        uneven = (process._UNEVEN_LAG * change) ** 2 * process._UNEVEN_FOR / h
        noise[self.places["thrusts"]] = (prediction._THRUST_DRIFT * physics.hover) ** 2 * h + uneven
        if learning and self.known_for < self.delay and not physics.by_rates:
            noise[self.places["thrusts"]] = (
                prediction._HANDOVER_DRIFT * physics.hover
            ) ** 2 * h + uneven
        self.x, self.acting, self.Q = first(after), u, np.diag(noise)
        self.P = propagated(self.P, self.F, self.Q)

        trends, carried = physics.trends(self.x, u), self.P.copy()
        for name in LAGS:
            memory = fusion._SMOOTHING * max(lag_of(self.x, name).item(), 0)
            change = (trends[name] - before[name])[0]
            self.recent[name] = (self.recent[name] + change) * memory / (h + memory)
        if self.age["body_rates"] > _WITHOUT_GYROSCOPE:
            lag, self.x["attitude_lag"] = self.places["attitude_lag"], 0 * self.x["attitude_lag"]
            self.P[lag] = self.P[:, lag] = carried[lag] = carried[:, lag] = 0
        if learning:
            self._wander(h, levels, authority)
            self._smooth(h, trends["velocity"][0])
            self.Q += self.P - carried
        else:
            split = self.places["force"].start
            self.P[:split, split:] = self.P[split:, :split] = 0
            self.x["windup"] = 0 * self.x["windup"]
        self.known_for += h
        self.age = {name: age + h for name, age in self.age.items()}

    def _wander(self, h, levels, authority):
        self.add_variance("velocity_bias", h * levels["bias"][:3])
        self.add_variance("gyroscope_bias", h * levels["bias"][3:])
        self.add_variance("accelerometer_bias", h * levels["offset"][:3])
        self.add_variance("force", h * levels["push"][:3])
        self.add_variance("torque", h * levels["push"][3:] / authority**2)
        for name, fault in priors.faults(False).items():
            room = fault.doubt**2 - self.variance(name)
            self.add_variance(name, np.clip(room, 0, h * fault.drift**2))

    def _smooth(self, h, acceleration):
        share = h / (evidence._SMOOTHING + h)
        self.smooth_acceleration += share * (acceleration - self.smooth_acceleration)
        quick = (self.flown_for < evidence._YOUTH) * (acceleration - self.smooth_acceleration) ** 2
        self.flown_for += h
        wait = evidence._HARD_FOR * np.log(np.linalg.norm(acceleration) / evidence._VIOLENT)
        self.wary_for = max(self.wary_for - h, wait, 0)
        self.surging += h / (evidence._SURGE_MEMORY + h) * (quick - self.surging)

    def innovation(self, name, reading, learning):
        """The reading less its prediction, and the prediction's Jacobian."""
        x, physics, behind = self.nudged(), self.physics, 0
        if name in LAGS and (learning or name == "quaternion_wxyz"):
            behind = lag_of(x, name) * (physics.trends(x, self.acting)[name] - self.recent[name])
        if name == "quaternion_wxyz":
            askew = Rotation.from_rotvec(np.pad(x["mounting"], ((0, 0), (0, 1))) - behind)
            expected = Rotation.from_rotvec(x["heading"] * UP) * x["attitude"] * askew
            twist = Rotation.from_rotvec(x["twist"] * UP)
            back, untwist = expected[0].inv(), twist[0].inv()
            read, expected = (
                back * each * untwist for each in (rotation(reading), expected * twist)
            )
            return read.as_rotvec()[0], slope(expected.as_rotvec())
        if name == "rotor_speeds":
            reading = (reading / physics.vehicle.motor.max_speed) ** 2
            reading = reading.mean(keepdims=True) if physics.by_rates else reading
        measured = (x["tracked_height"] + x["velocity_height"]) * UP
        scale = 1 + x["velocity_scale"] * (1 - UP)
        expected = {
            "position": x["position"],
            "velocity": scale * physics.velocity_of(x, measured) + x["velocity_bias"],
            "body_rates": x["body_rates"] + x["gyroscope_bias"],
            "specific_force": physics.felt(x, self.acting) + x["accelerometer_bias"],
            "rotor_speeds": x["thrusts"] + x["thrust_bias"],
        }[name] - behind
        innovation, H = reading - expected[0], slope(expected)
        H[:, self.places["velocity_lag"]] *= self.telling(evidence._TELLS_LAG)
        H[:, self.places["position_lag"]] *= self.lag_weight
        speed = np.linalg.norm(self.x["velocity"][0, :2]) / evidence._TELLS_SCALE
        H[:, self.places["velocity_scale"]] *= np.clip(speed**2 - 1, 0, 1)
        for fault in ("tracked_height", "velocity_height"):
            H[:, self.places[fault]] *= self.composure
        if name == "specific_force":
            to_world = x["attitude"][0].as_matrix()
            return to_world @ innovation, to_world @ H
        return innovation, H

    def correct(self, readings, levels, learning):
        """Gives each new reading's innovation and deviation, and whether it was fused."""
        self.fused, seen = [], {}
        for names in (MOTION_SENSORS, FORCE_SENSORS)[: 1 + learning]:
            given = {name: readings[name] for name in names if readings[name] is not None}
            new = {n: y for n, y in given.items() if not np.array_equal(y, self.last[n])}
            self.last |= given
            self.scatter = dict.fromkeys(scatter.AT_FIRST, 0.0)
            for name in new.keys() & self.shaking:
                if name in _FIRST_VIBRATION or self.shaking[name].count < scatter._HEEDED:
                    is_attitude = name == "quaternion_wxyz"
                    seen_now = rotation(new[name]).apply(UP)[0] if is_attitude else new[name]
                    self.shaking[name].update(seen_now)
                    self.scatter[name] = self.shaking[name].variance
            if "specific_force" in new:
                self.hum.update(new["specific_force"], self.age["specific_force"])
            self.in_doubt = False
            seen |= self._fuse(new, levels, learning)
            if self.in_doubt:
                break
        return seen

    def _fuse(self, readings, levels, learning):
        seen, rows, blamed = {}, [], []
        for name, reading in readings.items():
            innovation, H = self.innovation(name, reading, learning)
            noise = self._noise(name, levels, learning) * np.ones(len(H))
            trend = self.physics.trends(self.x, self.acting)[name][0]
            by_stamp = (name in MOTION_SENSORS) * self.jitter * trend
            expected = (H @ self.P @ H.T).diagonal() + noise + by_stamp**2
            fused, blame = self._gate(name, innovation, expected)
            seen[name] = innovation, np.sqrt(expected), fused
            blamed += blame.items()
            if fused:
                rows.append((innovation, H, noise, by_stamp))
                self.age[name] = 0.0
        for name, amount in blamed:
            self.add_variance(name, amount**2)
        if rows:
            innovation, H, noise, by_stamp = map(np.concatenate, zip(*rows, strict=True))
            R = np.diag(noise) + np.outer(by_stamp, by_stamp)
            free = len(self.P) if learning else self.places["force"].start
            root = np.linalg.cholesky(H @ self.P @ H.T + R)
            K, self.P = corrected(self.P, H, R, free)
            if readings.keys() & MOTION_SENSORS:
                K[self.places["position_lag"]] *= self.lag_weight
                self._note_surprise(seen, np.linalg.solve(root, innovation))
            self.x = self.moved((K @ innovation)[None])
            self.x["thrusts"] = self.x["thrusts"].clip(0, 1)
            for name, fault in priors.FAULTS.items():
                self.x[name] = self.x[name].clip(fault.least, fault.most)
            self.fused.append((H, R))
        return seen

    def _note_surprise(self, seen, whitened):
        fused = [name for name, (*_, was_fused) in seen.items() if was_fused]
        by_sensor, h = dict(zip(fused, whitened.reshape(-1, 3)[:, :2], strict=True)), self.elapsed
        surprise = by_sensor.get("position", 0) + by_sensor.get("velocity", 0)
        self.surprise += h / (evidence._SURPRISE_MEMORY + h) * (surprise - self.surprise)
        self.startled *= evidence._STARTLED_FOR / (evidence._STARTLED_FOR + h)
        self.startled = max(self.startled, np.sum(self.surprise**2) / evidence._STARTLING**2)
        tumbling = np.sum(self.x["body_rates"][0, :2] ** 2) / evidence._TUMBLING**2
        self.startled = max(self.startled, tumbling**2 * (self.known_for < _HANDED_OVER))
        self.composure = 1 / (1 + self.startled**2)

    def _noise(self, name, levels, learning):
        acceleration = self.physics.derivative(self.x, self.acting)["velocity"][0]
        unlearned = (1 - self.telling(evidence._TELLS_LAG)) * acceleration**2
        unlearned = (unlearned + learning * self.surging) * self.variance("velocity_lag")
        gyroscope = np.maximum(levels["rate_noise"][3:], self.shaking["body_rates"].variance)
        attitude = np.maximum(levels["value_noise"][3:], _ATTITUDE_VIBRATION**2 * gyroscope)
        shaken = _FORCE_VIBRATION * self.shaking["specific_force"].variance
        shaken = np.maximum(shaken, self.hum.variance * (1 - UP))
        noise = {
            "position": levels["value_noise"][:3],
            "quaternion_wxyz": attitude,
            "velocity": levels["rate_noise"][:3] + _LAG_AS_NOISE * unlearned,
            "body_rates": gyroscope,
            "specific_force": np.maximum(levels["push_noise"][:3], shaken),
            "rotor_speeds": levels["tachometers"],
        }[name]
        if name in scatter.AT_FIRST:
            noise = np.maximum(noise, self.scatter[name])
        if name not in LAGS:
            return noise
        return noise + (fusion._LAG_SHAPE * lag_of(self.x, name).item() * self.recent[name]) ** 2

    def _gate(self, name, innovation, expected):
        """Whether to fuse the reading, and the deviations to add to some entries before that."""
        physics = self.physics
        reach, patience, blamed = {
            "position": (0.2, 3.5, ["position"]),
            "quaternion_wxyz": (0.05, 3.5, ["attitude"]),
            "velocity": (0.3, 10, ["velocity", "velocity_bias"]),
            "body_rates": (physics.torque_unit * physics.inverse_inertia[0, 0] / 100, 3.5, [name]),
            "specific_force": (GRAVITY / 2, 3.5, ["force"]),
            "rotor_speeds": (physics.hover / 2, 3.5, ["thrusts"]),
        }[name]
        reach *= np.clip(self.age[name] / fusion._REACH_PERIOD, 1, 2)
        rejections, self.rejections[name] = self.rejections[name] + 1, 0
        if np.linalg.norm(innovation) < fusion._GATE * np.sqrt(expected.mean()) + reach:
            excess = np.maximum((innovation / patience) ** 2 - expected, 0)
            return True, dict.fromkeys(blamed, np.sqrt(excess))
        self.in_doubt = True
        size = np.linalg.norm(innovation)
        if name == "quaternion_wxyz" and rejections == 1:
            self.leap = size
        leapt = name == "quaternion_wxyz" and max(0.2, size / fusion._GROWING) < self.leap
        waits = leapt and self.age[name] < fusion._LEAP_LASTS
        if rejections <= fusion._REJECTIONS_BEFORE_JUMP or waits:
            self.rejections[name] = rejections
            return False, {}
        jump, up = fusion._JUMP_DOUBT**0.5 * innovation, self.x["attitude"].inv().apply(UP)[0]
        return True, {
            "position": {"position": jump, "velocity": 1.0},
            "quaternion_wxyz": {
                "heading": up @ jump,
                "attitude": jump - up @ jump * up,
                "body_rates": 1.0,
            },
            "velocity": dict.fromkeys(blamed, jump / 10),
            "specific_force": {"accelerometer_bias": np.linalg.norm(jump)},
            "rotor_speeds": {"thrust_bias": jump},
        }.get(name, dict.fromkeys(blamed, jump))
