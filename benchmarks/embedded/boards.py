"""Cross-compile an exported controller, and fly it under QEMU against the simulator."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.cases import CASES, Case
from gustline import Command, Limits, Status
from gustline.export import export_c

HERE = Path(__file__).parent
FLAGS = (
    "-std=gnu99",
    "-Os",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-mthumb",
    "-mfloat-abi=hard",
)
EPOCH = 1.8e9  # s: stamps count from 1970
KB = 1024
LIMITS = Limits(speed=2.0, tilt=0.4, body_rate=1.5)
_CALIBRATION, _TICK = 200_000, 40  # instructions


@dataclass(frozen=True)
class Board:
    """A processor, what it flies, and the most that it may need for that."""

    title: str
    machine: str
    processor: tuple[str, ...]
    settings: str
    single: bool
    case: Case
    ram: int
    flash: int
    instructions: int
    rmse: float  # m
    difference: float  # of a thrust fraction, from the Python controller's in double precision


BOARDS = {
    "m7": Board(
        "Cortex-M7, `default`",
        "mps2-an500",
        ("-mcpu=cortex-m7", "-mfpu=fpv5-d16"),
        "default",
        single=False,
        case=CASES["wind"],
        ram=512 * KB,
        flash=1024 * KB,
        instructions=3_000_000,
        rmse=CASES["wind"].target,
        difference=1e-6,
    ),
    "m4": Board(
        "Cortex-M4F, `compact --single`",
        "mps2-an386",
        ("-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16"),
        "compact",
        single=True,
        case=CASES["crazyflie"],
        ram=96 * KB,
        flash=256 * KB,
        instructions=800_000,
        rmse=0.015,
        difference=0.01,
    ),
}


def _sizes(file):
    """The bytes of flash and of static RAM."""
    lines = subprocess.check_output(["arm-none-eabi-size", file], text=True).splitlines()
    text, data, zeros = map(int, lines[1].split()[:3])
    return text + data, data + zeros


class Firmware:
    """Every function of the export, with libm and the board's code."""

    def __init__(self, board, folder):
        self.board, self.file, case = board, folder / "firmware.elf", board.case
        controller, paths = case.controller(settings=board.settings), {"path": case.trajectory}
        export_c(controller, source := folder / "c", single=board.single, trajectories=paths)
        compiler = ["arm-none-eabi-gcc", *FLAGS, *board.processor, "-I", source]
        tables = folder / "trajectory.o"
        subprocess.run(
            [*compiler, "-c", source / "gustline_trajectories.c", "-o", tables], check=True
        )
        parts = [HERE / "board.c", HERE / "pilot.c", source / "gustline.c", tables]
        linking = ["-nostartfiles", "-T", HERE / "board.ld", "-lm", "-o", self.file]
        subprocess.run([*compiler, *parts, *linking], check=True)
        flash, self.static_ram = _sizes(self.file)
        self.trajectory_flash = _sizes(tables)[0]
        self.flash = flash - self.trajectory_flash


class Emulated:
    """A pilot. Beside it, the Python controller sees the same states and the board's commands.

    `goals` gives the time [s] of each set-point that interrupts the trajectory, and its position.
    """

    actuation = "rotors"

    def __init__(self, firmware, goals=(), limits=None):
        board, self._limits = firmware.board, limits
        self._twin, self._goals = board.case.controller(settings=board.settings), list(goals)
        self.instructions, self.differences, self.stack, self._last = [], [], None, None
        silent = ["-display", "none", "-monitor", "none", "-serial", "none"]
        counted = ["-semihosting", "-icount", "shift=0", "-kernel", firmware.file]
        self._process = subprocess.Popen(
            ["qemu-system-arm", "-M", board.machine, "-nic", "none", *silent, *counted],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def __enter__(self):
        (counted,) = self._read(1)
        assert abs(counted - _CALIBRATION) <= 2 * _TICK, f"the timer counts {counted:g}"
        return self

    def __exit__(self, failure, *_):
        with self._process as process:
            if failure:
                process.kill()
            else:
                process.stdin.close()
                self.stack = int(self._read(1)[0])

    def _read(self, count):
        answer = self._process.stdout.read(8 * count)
        assert len(answer) == 8 * count, f"the board stopped: {self._process.stderr.read()}"
        return np.frombuffer(answer)

    def step(self, t, state):
        goal, limits = np.zeros(4), np.zeros(3)
        if given := self._limits:
            self._twin.set_limits(given)
            limits, self._limits = (given.speed, given.tilt, given.body_rate), None
        if self._goals and t >= self._goals[0][0]:
            goal = np.r_[1.0, self._goals.pop(0)[1]]
            self._twin.set_reference(goal[1:])
        motion = state.position, state.quaternion_wxyz, state.velocity, state.body_rates
        self._process.stdin.write(np.concatenate([[EPOCH + t], *motion, goal, limits]).tobytes())
        self._process.stdin.flush()
        expected = self._twin.step(EPOCH + t, state, self._last).thrust_fractions
        count, status, *fractions = self._read(2 + len(expected))
        self._last = np.array(fractions)
        self.instructions.append(int(count))
        self.differences.append(np.abs(self._last - expected).max())
        return Command(thrust_fractions=self._last, status=list(Status)[int(status)])


@dataclass(frozen=True)
class Figures:
    ram: int  # bytes, with the deepest stack
    usual: int  # instructions a step
    worst: int
    worst_on_jumps: int
    worst_within_limits: int
    rmse: float  # m
    difference: float
    difference_on_jumps: float
    statuses: frozenset


def measure(firmware, duration=None, seed=0):
    """Fly the case; and twice more for 4 s, with set-points that turn the vehicle about."""
    case = firmware.board.case.changed(seed=seed)
    with Emulated(firmware) as steady:
        flight = case.fly(steady, duration=duration)
    start = case.trajectory.evaluate(0.0)[:3]
    goals = (1.5, start + np.array([-5, 3, 2])), (2.5, start + np.array([4, -4, -1]))
    with Emulated(firmware, goals) as jumping:
        jumps = case.fly(jumping, duration=4.0)
    with Emulated(firmware, goals, LIMITS) as limited:
        case.fly(limited, duration=4.0)
    return Figures(
        ram=firmware.static_ram + max(steady.stack, jumping.stack, limited.stack),
        usual=int(np.median(steady.instructions)),
        worst=max(steady.instructions),
        worst_on_jumps=max(jumping.instructions),
        worst_within_limits=max(limited.instructions),
        rmse=np.inf if flight.crash or jumps.crash else flight.rmse,
        difference=max(steady.differences),
        difference_on_jumps=max(jumping.differences),
        statuses=frozenset([*flight.status, *jumps.status]),
    )


def misses(firmware, figures):
    """The names of the targets that are not met."""
    found = {
        "ram": figures.ram,
        "flash": firmware.flash,
        "instructions": max(figures.worst, figures.worst_on_jumps),
        "rmse": figures.rmse,
        "difference": figures.difference,
    }
    return [name for name, value in found.items() if not value <= getattr(firmware.board, name)]
