"""A vehicle as the files that other simulators load."""

import logging

import numpy as np

from gustline.files.documents import require
from gustline.sim.gazebo import sdf
from gustline.sim.rotorpy import rotorpy_parameters
from gustline.vehicle import Vehicle

_log = logging.getLogger(__name__)


def export(vehicle: Vehicle, simulator: str) -> dict[str, str]:
    """The text of each file, by its name. What the simulator cannot hold is logged."""
    require(simulator in _WRITERS, f"cannot export to {simulator!r}; choose gazebo or rotorpy.")
    files, motor = _WRITERS[simulator](vehicle), vehicle.motor
    if not vehicle.drag:
        _log.info("The vehicle states no drag, so it gets the default for its mass.")
    if motor.max_speed is None:
        _log.info("The motor states no speed, so full thrust is put at 1000 rad/s.")
    if motor.delay:
        _log.info("The motors' delay of %g s is left out: delay your commands.", motor.delay)
    if vehicle.stand_ins:
        _log.info("Guessed, not identified: %s.", ", ".join(vehicle.stand_ins))
    return files


def _gazebo(vehicle: Vehicle) -> dict[str, str]:
    return {"model.sdf": sdf.standalone_model(vehicle), "model.config": sdf.model_config(vehicle)}


def _rotorpy(vehicle: Vehicle) -> dict[str, str]:
    entries = rotorpy_parameters(vehicle).items()
    lines = [
        '"""A vehicle for RotorPy: pass `quad_params` to `Multirotor`."""',
        "",
        "import numpy as np",
        "",
        f"name = {vehicle.name!r}",
        "quad_params = {",
        *(f"    {key!r}: {_python(value)}," for key, value in entries),
        "}",
    ]
    return {"rotorpy_params.py": "\n".join(lines) + "\n"}


def _python(value: object) -> str:
    if isinstance(value, dict):
        entries = (f"        {key!r}: {_python(entry)},\n" for key, entry in value.items())
        return f"{{\n{''.join(entries)}    }}"
    plain = np.asarray(value).tolist()
    return f"np.array({plain})" if isinstance(plain, list) else repr(plain)


_WRITERS = {"gazebo": _gazebo, "rotorpy": _rotorpy}
