"""An order of a tape's steps in which fewer results wait, for a target with few registers."""

from collections import defaultdict
from collections.abc import Hashable

from gustline.jit.rolling import Tape


def ordered(tape: Tape) -> Tape:
    """CasADi's order, but a step runs as soon as it can if it is the last to need a result."""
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
