"""An order of a tape's steps in which fewer results wait, for a target with few registers."""

from collections import defaultdict
from collections.abc import Hashable

import casadi as ca

from gustline.jit.rolling import Tape


def ordered(tape: Tape) -> Tape:
    """Output by output, but a step runs as soon as it can if it is the last to need a result."""
    tape = _nearest_first(tape)
    position = {key: number for number, key in enumerate(tape)}
    done = {key: step for key, step in tape.items() if not step.sources}
    users: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
    for key, step in tape.items():
        for source in step.sources:
            users[source].add(key)

    def frees_a_register(key: Hashable) -> bool:
        results = [s for s in tape[key].sources if s in tape and tape[s].sources]
        return all(s in done for s in results) and any(len(users[s]) == 1 for s in results)

    waiting = list(reversed(tape))
    while waiting:
        if (key := waiting.pop()) in done:
            continue
        done[key], affected = tape[key], set(users[key])
        for source in tape[key].sources:
            users[source].discard(key)
            if len(users[source]) == 1:
                affected |= users[source]
        waiting += sorted(filter(frees_a_register, affected), key=lambda k: -position[k])
    return done


def _nearest_first(tape: Tape) -> Tape:
    """The next output is the one that lacks the fewest steps, and so uses most of what waits."""
    keys, cones = list(tape), dict[Hashable, int]()  # sets of steps, as the bits of an integer
    for number, (key, step) in enumerate(tape.items()):
        cones[key] = 1 << number if step.sources else 0
        for source in step.sources:
            cones[key] |= cones.get(source, 0)
    lacking = [cones[key] for key, step in tape.items() if step.opcode == ca.OP_OUTPUT]
    result = {key: step for key, step in tape.items() if not step.sources}
    while lacking:
        steps = min(lacking, key=int.bit_count)
        lacking = [rest for cone in lacking if (rest := cone & ~steps)]
        while steps:
            key = keys[(steps & -steps).bit_length() - 1]
            result[key], steps = tape[key], steps & steps - 1
    return result | tape  # with what only a later loop needs
