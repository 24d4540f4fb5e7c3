"""Code that is recorded once for each layout of its arguments, and called from many places."""

from collections.abc import Callable, Hashable

from gustline.jit.arrays import View
from gustline.jit.form import define, emit, recorded_module


def shared(name: str, body: Callable[..., None], views: list[View], *options: Hashable) -> None:
    """Call `body(*views, *options)` as a function, which may depend on nothing else."""
    module = recorded_module()
    layouts = tuple(
        View(view.shape, view.strides, 0, f"a{i}", view.writable) for i, view in enumerate(views)
    )
    key = body, tuple((view.shape, view.strides) for view in views), options
    if key not in module.lowered:
        module.lowered[key] = f"f{len(module.lowered)}_{name}"
        with define(module, module.lowered[key], [view.base for view in layouts]):
            body(*layouts, *options)
    emit("call", module.lowered[key], *(view.address for view in views))
