"""The control step as the machine code of a 64-bit ARM, flown under QEMU."""

import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import llvmlite.binding as llvm
import numpy as np

from gustline import Controller, Trajectory, Vehicle, jit, sim
from gustline.jit import machine
from gustline.jit.print_llvm import llvm_source
from gustline.jit.routine import Layout


def build(program, folder):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = machine.machine_for("aarch64-unknown-linux-gnu", "cortex-a72")
    (folder / "step.o").write_bytes(machine.object_code(llvm_source(program.module), target))
    lines = [f'void p{i}() __asm__("run_{name}");' for i, name in enumerate(program.procedures)]
    names = ", ".join(f"p{i}" for i in range(len(lines)))
    (folder / "table.c").write_text(
        "\n".join([*lines, f"void (*const procedures[])() = {{{names}}};"])
    )
    sources = Path(__file__).with_name("aarch64_runner.c"), "table.c", "step.o"
    command = ["aarch64-linux-gnu-gcc", "-std=gnu99", "-static", *sources, "-lm", "-o", "runner"]
    subprocess.run(command, check=True, cwd=folder)
    return folder / "runner"


def test_the_step_on_aarch64_flies_as_it_does_here(tmp_path, monkeypatch):
    vehicle, path = Vehicle.load("hummingbird"), Trajectory.loop(radius=1.5)
    scenario = sim.Scenario(wind=(3.0, -2.0, 0.0))
    controller = Controller(vehicle, path)
    here = sim.fly(vehicle, path, controller, scenario, duration=3.0)

    # ARM has four lanes, where this processor may have eight.
    program, calls, (record, *arguments) = jit.Program(), [], controller._code._recipe
    record(program, *arguments)
    code = SimpleNamespace(layout=Layout.of(program), entries={}, structures={})
    compiled = jit.compiled
    monkeypatch.setattr(
        jit, "compiled", lambda r, *a, **k: code if r is record else compiled(r, *a, **k)
    )
    bind, pipes = jit.Routine.procedure, {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["qemu-aarch64", build(program, tmp_path)], **pipes) as arm:

        def procedure(routine, name, *given):
            def run():
                calls.append(name)
                arm.stdin.write(struct.pack("<2q", program.procedures.index(name), 1 + len(given)))
                for array in (routine.memory, *given):
                    arm.stdin.write(struct.pack("<q", array.nbytes) + array.tobytes())
                arm.stdin.flush()
                routine.memory[:] = np.frombuffer(arm.stdout.read(routine.memory.nbytes))

            return run if routine._code is code else bind(routine, name, *given)

        monkeypatch.setattr(jit.Routine, "procedure", procedure)
        there = sim.fly(vehicle, path, Controller(vehicle, path), scenario, duration=3.0)

    assert len(calls) > 300 and np.ptp(here.throttles) > 0.1
    print("The commands differ by", np.abs(there.throttles - here.throttles).max())
    np.testing.assert_allclose(there.throttles, here.throttles, rtol=0, atol=1e-7)
