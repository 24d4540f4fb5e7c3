"""A study's flights, one by one: flight number = draw × grid points + grid point."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from gustline.control import Belief
from gustline.control.learning.learner import LEARNERS
from gustline.files import InputError, require_file
from gustline.files.documents import convert, require
from gustline.files.sharing import shareable_name, shareable_names
from gustline.report.results import Case, Plan
from gustline.sim.recipe import CONTROLLERS, MPC, Recipe
from gustline.sim.user_code import CODE_OPTIONS, UserCode, names_code, spelled
from gustline.study.design import FILE_OPTIONS, Study, drawn, is_for_mpc, is_mpc
from gustline.study.job import Job

MAX_INPUT_BYTES = 50_000_000

_CONTROLLER_KEYS = ("controller", "learner", "settings", "model", "actuation", "delay", "rate")
_CHOSEN_BY_NAME = (*FILE_OPTIONS, "learner", "actuation", "sim")


class Schedule:
    """It reads the study's files once, so all flights see the same ones, on whatever machine."""

    def __init__(self, study: Study, kind: Literal["comparison", "study"]) -> None:
        self._study, self._kind = study, kind
        self._fixed, self._axes = study.fixed, study.axes
        self._distributions = study.distributions
        self._options, self._points = study.choices, study.points()
        self.files = {
            name: require_file(name, MAX_INPUT_BYTES).read_bytes()
            for key in FILE_OPTIONS
            for name in self._options.get(key, ())
            if isinstance(name, str) and os.path.isfile(name)  # noqa: PTH113, for long names
        }
        self._code = self._load_code()
        self._digests = {key: code.pack() for key, code in self._code.items()}
        self._check()

    @cached_property
    def plan(self) -> Plan:
        study = self._study
        return Plan(
            kind=self._kind,
            name=study.name,
            flights=study.flights,
            tolerance=study.tolerance if self._kind == "study" else None,
            fingerprint=self._fingerprint(),
        )

    def _load_code(self) -> dict[tuple[str, object], UserCode]:
        """The user's controllers and learners, each under a name that no other has."""
        found, taken = {}, {*LEARNERS, *CONTROLLERS}
        for option in CODE_OPTIONS:
            for value in self._options.get(option, ()):
                is_plain = isinstance(value, str | int | float | list | dict)
                if (names_code(value) or not is_plain) and _key(option, value) not in found:
                    found[_key(option, value)] = code = UserCode(option, value)
                    name, count = code.name, 1
                    while code.name in taken:
                        code.name = f"{name} ({(count := count + 1)})"
                    taken.add(code.name)
        return found

    def _code_in(self, values: Mapping[str, Any]) -> dict[str, UserCode]:
        keys = {option: _key(option, values.get(option)) for option in CODE_OPTIONS}
        return {option: self._code[key] for option, key in keys.items() if key in self._code}

    def _check(self) -> None:
        """Raise for a mistake in any listed value or range, before anything is compiled."""
        first = self._fixed | self._points[0] | self._drawn(0)
        if any(map(is_mpc, self._options.get("controller", [MPC]))):
            first["controller"] = MPC
        else:
            for key in filter(is_for_mpc, first):
                raise InputError(f"`{key}` is for the MPC; remove it, or add the controller mpc.")
        limits = self._axes | {key: d.limits for key, d in self._distributions.items()}
        variants = [first | {key: value} for key, values in limits.items() for value in values]
        for values in {repr(values): values for values in (first, *variants)}.values():
            recipe = self._recipe(values, draw=0)
            require(
                recipe.model or recipe.learner != "gp",
                "the `gp` learner needs a model. Make one with `gustline train`.",
            )
            recipe.load()

    def job(self, flight: int) -> Job:
        draw, index = divmod(flight, len(self._points))
        point, random = self._points[index], self._drawn(draw)
        values = self._fixed | point | random
        recipe = self._recipe(values, draw)
        option = "learner" if recipe.controller == MPC else "controller"
        code = self._code_in(values).get(option)
        name = code.name if code else getattr(recipe, option)
        ours = {k: v for k, v in point.items() if k.partition(".")[0] in _CONTROLLER_KEYS}
        others = {key: value for key, value in point.items() if key not in ours}
        ours = {k: v for k, v in ours.items() if k not in CODE_OPTIONS}
        if recipe.controller != MPC:
            ours = {k: v for k, v in ours.items() if not is_for_mpc(k)}
        # What does not vary goes unsaid, unless there is nothing else to say.
        others = {k: v for k, v in others.items() if len(self._axes[k]) > 1} or others
        case = Case(
            flight=flight,
            draw=draw,
            learner=name,
            controller=", ".join([name, *self._labels(ours)]),
            conditions=", ".join(self._labels(others)),
            command=recipe.command,
            factors=dict(self._factors(point | random)),
        )
        # Every speed is traced, since the last may be one that nobody tracks.
        last = all(value == self._axes[key][-1] for key, value in others.items() if key != "speed")
        return Job(
            case=case,
            recipe=recipe,
            files={name: self.files[name] for name in self.files.keys() & _names(recipe)},
            tolerance=self.plan.tolerance or math.inf,
            traced=self._kind == "comparison" and draw == 0 and last,
            code={option: code} if code else {},
        )

    def _drawn(self, draw: int) -> dict[str, Any]:
        return drawn(self._distributions, self._study.seed, draw)

    def _recipe(self, values: Mapping[str, Any], draw: int) -> Recipe:
        if not is_mpc(values.get("controller", MPC)):
            values = {key: value for key, value in values.items() if not is_for_mpc(key)}
        options = {key: value for key, value in values.items() if "." not in key}
        for key in options.keys() & {*CODE_OPTIONS, "actuation", "sim"}:
            options[key] = spelled(str(options[key]))
        options |= {option: code.reference for option, code in self._code_in(values).items()}
        owner = self._model_owners.get(str(options.get("model")))
        if owner and owner != options["learner"]:
            del options["model"]
        changes = {key: value for key, value in values.items() if "." in key}
        extra = {"seed": self._study.seed + draw, "changes": changes}
        return convert(options | extra, Recipe, "as options of `gustline fly`")

    @cached_property
    def _model_owners(self) -> dict[str, str]:
        """Among several learners, a model is for the one that it names."""
        learners = [str(learner).lower() for learner in self._options.get("learner", ())]
        owners = {str(m): Belief.load(str(m)).learner for m in self._options.get("model", ())}
        return {model: owner for model, owner in owners.items() if owner in learners}

    def _labels(self, values: Mapping[str, Any]) -> Iterator[str]:
        for key, value in values.items():
            if key == "speed":
                yield f"{value} m/s".replace(".0 ", " ")
            else:
                name = self._short(key, value)
                yield name if key in _CHOSEN_BY_NAME else f"{key}={name}"

    def _short(self, key: str, value: Any) -> str:
        """A file goes by its name alone, unless another has the same."""
        if not isinstance(value, str):
            return json.dumps(value, default=str, ensure_ascii=False)
        files = [name for name in self._options[key] if str(name) in self.files]
        if value not in files:
            return value
        unique = [Path(name).name for name in files].count(Path(value).name) == 1
        return shareable_name(Path(value).name) if unique else shareable_names(files)[value]

    def _factors(self, values: Mapping[str, Any]) -> Iterator[tuple[str, float | str]]:
        for key, value in values.items():
            if key in CODE_OPTIONS:
                continue
            if key in self._options and not all(map(_is_number, self._options[key])):
                yield key, self._short(key, value)
            elif _is_number(value):
                yield key, float(value)
            else:
                suffixes = "xyz" if len(value) == 3 else range(len(value))
                yield from ((f"{key}_{s}", v) for s, v in zip(suffixes, value, strict=True))
                if len(value) == 3:
                    yield f"{key}_norm", math.hypot(*value)

    def _fingerprint(self) -> str:
        """Of the study's meaning: not of its name, comments or folder, but of files and code."""
        study = self._study

        def meaning(key: str, value: Any) -> Any:
            return self._digests.get(_key(key, value), value)

        fixed = {key: meaning(key, value) for key, value in self._fixed.items()}
        axes = {key: type(vs)(meaning(key, v) for v in vs) for key, vs in self._axes.items()}
        distributions = {
            key: replace(d, choice=tuple(meaning(key, v) for v in d.choice)) if d.choice else d
            for key, d in self._distributions.items()
        }
        decisive = [
            *(version("gustline"), study.draws, study.seed, study.tolerance),
            *(sorted(fixed.items()), axes, sorted(distributions.items())),
        ]
        text = repr(decisive)
        for name, content in self.files.items():
            text = text.replace(repr(name), hashlib.sha256(content).hexdigest())
        return hashlib.sha256(text.encode()).hexdigest()


def _key(option: str, value: object) -> tuple[str, object]:
    return option, value if isinstance(value, str) else id(value)


def _names(recipe: Recipe) -> set[str]:
    return {getattr(recipe, option) for option in FILE_OPTIONS}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
