"""A user's controller or learner: found by name, sent to workers, and named when it fails."""

import hashlib
import inspect
import logging
import os
import pickle
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cache, partial, reduce
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from gustline.control import Belief, Settings
from gustline.files import InputError, require_file, shareable_name
from gustline.files.documents import require
from gustline.jit.identity import identity
from gustline.sim.commands import CommandError
from gustline.vehicle import Command, Obstacle, State

CODE_OPTIONS = ("controller", "learner")

_MAX_SOURCE_BYTES = 50_000_000
_DUTIES = {"controller": "step", "learner": "residual"}


def names_code(value: object) -> bool:
    """Whether it is text such as `module:factory` or `folder/file.py:factory`."""
    return isinstance(value, str) and ":" in value


def spelled(name: str) -> str:
    """A built-in name may be in any letter case; a name of code may not."""
    return name.strip() if names_code(name) else name.strip().lower()


def source_file(reference: str, folder: Path = Path()) -> Path | None:
    """The file in `folder` that `module:factory` or `file.py:factory` names, if there is one."""
    module = reference.rpartition(":")[0]
    file = folder / (module if module.endswith(".py") else f"{module}.py")
    return file if os.path.isfile(file) else None  # noqa: PTH113, for long names


def shareable_reference(reference: str) -> str:
    module, _, factory = reference.rpartition(":")
    return f"{shareable_name(module)}:{factory}" if module.endswith(".py") else reference


class UserCode:
    """What makes a controller or a learner afresh for each flight.

    Args:
        role: "controller" or "learner".
        source: `module:factory`, which is imported at once; a factory; or an object to be copied.
    """

    def __init__(self, role: str, source: Any) -> None:
        self.role, self._packed = role, b""
        self.reference = source if isinstance(source, str) else _reference(source)
        """For `gustline fly`. It is in angle brackets if no command can name the object."""
        self._source = self._find() if isinstance(source, str) else source
        self.name = source.rpartition(":")[2] if isinstance(source, str) else _name(source)
        require(
            callable(self._source) or hasattr(self._source, _DUTIES[role]),
            f"{self} is neither a function or class that makes a {role}, nor has a "
            f"`{_DUTIES[role]}` of its own.",
        )

    def __str__(self) -> str:
        return f"the {self.role} {shareable_reference(self.reference).strip('<>')}"

    def __getstate__(self) -> dict[str, Any]:
        # It is unpacked only in `make`, where a failure is that flight's and can be explained.
        return vars(self) | {"_source": None}

    def pack(self) -> str:
        """Make it ready to travel, with the user's modules. Returns a digest of what it does."""
        import cloudpickle

        own: set[ModuleType] = set()
        try:
            digest = identity(self._source, summary=partial(_summary, own))
        except (RecursionError, ValueError):  # What cannot be told counts as changed.
            digest = os.urandom(16).hex()
        registered = cloudpickle.list_registry_pickle_by_value()
        own = {module for module in own if module.__name__ not in registered}
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        with suppress(Exception):  # Then a worker imports it by its name, if it has one.
            self._packed = cloudpickle.dumps(self._source)
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
        return digest

    def make(self, *arguments: object, **offered: object) -> Any:
        """The factory gets `arguments`, and those of `offered` that it names."""
        if self._source is None:
            require(
                self._packed or names_code(self.reference),
                f"{self} cannot be pickled for a worker. Give a class or function that makes it.",
            )
            with self.blamed("could not be loaded on a worker"):
                self._source = pickle.loads(self._packed) if self._packed else self._find()
        source, duty = self._source, _DUTIES[self.role]
        with self.blamed("could not be made"):
            if hasattr(source, duty) and not isinstance(source, type):
                return deepcopy(source)
            named = inspect.signature(source).parameters.keys() - getattr(source, "keywords", ())
            made = source(*arguments, **{k: v for k, v in offered.items() if k in named})
        require(hasattr(made, duty), f"{self} made a {type(made).__name__}, which has no `{duty}`.")
        return made

    @contextmanager
    def blamed(self, deed: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise self.failure(deed, error) from error

    def failure(self, deed: str, error: BaseException) -> InputError:
        """It gives the last line of the user's own that was running."""
        frames = traceback.extract_tb(error.__traceback__)
        places = [
            f" ({Path(frame.filename).name}, line {frame.lineno}, in {frame.name})"
            for frame in frames
            if not _is_installed(frame.filename)
        ]
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return InputError(f"{self} {deed}: {kind}{str(error).rstrip('.')}{''.join(places[-1:])}.")

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Around a flight. The MPC flies on past a learner that raises, which is no trial of it."""
        log, faults = logging.getLogger("gustline.control.learning"), _Faults()
        log.addHandler(faults)
        try:
            yield
        except CommandError as error:
            raise self.failure("gave a wrong command", error) from error
        finally:
            log.removeHandler(faults)
        for fault in faults.errors:
            raise self.failure("failed", fault) from fault

    def _find(self) -> Any:
        module, _, factory = self.reference.rpartition(":")
        require(module and factory, f"{self}: give module:factory, as in my_control:Pid.")
        file = Path(module) if module.endswith(".py") else source_file(self.reference)
        text = require_file(file, _MAX_SOURCE_BYTES).read_bytes() if file else b""
        if (folder := str((file.parent if file else Path()).resolve())) not in sys.path:
            sys.path.append(folder)
        with self.blamed("could not be imported"):
            loaded = _run_file(file, text) if file else import_module(module)
        try:
            return reduce(getattr, factory.split("."), loaded)
        except AttributeError:
            raise InputError(f"{self}: that module has no `{factory}`.") from None


class UserPilot:
    """A user's controller, as `fly` meets it."""

    def __init__(self, code: UserCode, made: Any, actuation: str | None) -> None:
        self._code, self._made = code, made
        self.actuation = getattr(made, "actuation", None) or actuation
        require(
            actuation in (None, self.actuation),
            f"{code} commands {self.actuation}, not {actuation}; leave out `actuation`.",
        )

    def step(self, t: float, state: State) -> Command:
        try:
            return self._made.step(t, state)
        except (Exception, SystemExit) as error:
            raise self._code.failure(f"failed at {t:.2f} s", error) from error

    def _set_obstacles(self, obstacles: list[Obstacle]) -> None:
        try:
            self._made.set_obstacles(obstacles)
        except (Exception, SystemExit) as error:
            raise self._code.failure("failed in `set_obstacles`", error) from error

    def __getattr__(self, name: str) -> Any:
        """What a recording reads of a `Controller`, unless the name means something else here."""
        if name == "set_obstacles" and callable(getattr(self._made, name, None)):
            return self._set_obstacles
        kind = {"belief": Belief, "settings": Settings, "diagnosis": str}.get(name)
        if kind and isinstance(value := getattr(self._made, name, None), kind):
            return value
        raise AttributeError(name)


class _Faults(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.errors: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self.errors.append(record.exc_info[1])


def _run_file(file: Path, text: bytes) -> ModuleType:
    """Afresh, so that an edit counts; and under a name that hides no other module."""
    module = ModuleType(f"_gustline_user_{file.stem}".replace(".", "_"))
    module.__file__ = str(file.resolve())
    sys.modules[module.__name__] = module
    exec(compile(text, module.__file__, "exec", dont_inherit=True), vars(module))
    return module


def _name(source: Any) -> str:
    if isinstance(source, partial):
        plain = {k: v for k, v in source.keywords.items() if isinstance(v, int | float | str)}
        default = " ".join([_name(source.func), *(f"{k}={v}" for k, v in plain.items())])
    else:
        default = type(source).__name__
    return str(getattr(source, "__name__", default)).strip("<>")


def _reference(source: Any) -> str:
    module, name = inspect.getmodule(source), getattr(source, "__qualname__", "")
    if module and getattr(module, name, None) is source:
        file = getattr(module, "__file__", None)
        if module.__package__ or (file and _is_installed(file)):
            return f"{module.__name__}:{name}"
        if file and file.endswith(".py"):
            return f"{file}:{name}"
    return f"<{_name(source)}>".replace(":", " ")


@cache
def _is_installed(file: str) -> bool:
    folders = [*map(sysconfig.get_path, ("stdlib", "platstdlib")), *site.getsitepackages()]
    folders += [site.getusersitepackages(), str(Path(__file__).parents[1])]
    return file.startswith("<frozen") or any(map(Path(file).is_relative_to, folders))


def _summary(own: set[ModuleType], thing: Any) -> str | None:
    """An installed library's code counts by its name, and its objects by their content.

    The user's own is to be followed, and its module is added to `own`.
    """
    is_definition = isinstance(thing, type | FunctionType | ModuleType)
    kind = thing if is_definition else type(thing)
    name = kind.__name__ if isinstance(kind, ModuleType) else str(kind.__module__)
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None)
    if module is None or name == "__main__" or hasattr(thing, "__wrapped__"):
        return None
    if file and file.endswith(".py") and not _is_installed(file):
        own.add(module)
        return None
    if is_definition:
        return f"{name}.{kind.__name__}"
    if name in ("builtins", "functools"):  # methods, properties and partials
        return None
    try:
        return hashlib.sha256(pickle.dumps(thing)).hexdigest()
    except Exception:
        return kind.__name__
