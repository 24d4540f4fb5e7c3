"""The commands that were sent lately, which a delay keeps acting after they were replaced."""

from gustline import jit


class CommandHistory:
    """A ring of commands, each with how long it was the newest."""

    def __init__(self, program: jit.Program, inputs: int) -> None:
        self._length = program.sizes["history"]  # a power of two
        self._commands = program.array("sent_commands", self._length, inputs)
        self._durations = program.array("sent_durations", self._length)
        self._newest = program.array("newest_sent")

    def _slot(self, steps_back: jit.Value | int) -> jit.Value:
        return (self._newest[()].as_index() - steps_back) & (self._length - 1)

    def fill(self, command: jit.View) -> None:
        for slot in jit.loop(self._length):
            jit.copy(self._commands[slot], command)
            self._durations[slot] = 1.0

    def push(self, command: jit.View, duration: jit.Value) -> None:
        self._newest[()] = jit.select(
            self._newest[()] < self._length - 1, self._newest[()] + 1, 0.0
        )
        slot = self._slot(0)
        jit.copy(self._commands[slot], command)
        self._durations[slot] = duration

    def mean(self, target: jit.View, youngest: jit.Value, oldest: jit.Value) -> None:
        """The mean command between two ages [s]. The oldest one kept stands for all before it."""
        age, *sums = (jit.Variable(0.0) for _ in range(1 + len(target)))
        per_span = 1 / (oldest - youngest)
        for back in jit.loop(self._length):
            slot = self._slot(back)
            older = jit.select(back < self._length - 1, age.value + self._durations[slot], oldest)
            overlap = jit.minimum(older, oldest) - jit.maximum(age.value, youngest)
            share = jit.maximum(overlap, 0.0) * per_span
            for i, total in enumerate(sums):
                total.value += share * self._commands[slot, i]
            age.value = older
            jit.leave_if(older >= oldest)
        for i, total in enumerate(sums):
            target[i] = total.value
