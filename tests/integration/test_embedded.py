"""The exported controller flies from emulated Cortex-M processors, within their means."""

import pytest

from benchmarks.embedded.boards import BOARDS, Firmware, measure, misses
from gustline import Status


@pytest.mark.parametrize("name", BOARDS)
def test_a_board_repeats_pythons_commands_within_its_memory_and_instructions(name, tmp_path):
    firmware = Firmware(BOARDS[name], tmp_path)
    figures = measure(firmware, duration=4.0)
    assert not misses(firmware, figures), (firmware.flash, figures)
    assert not figures.statuses & {Status.FALLBACK, Status.OUT_OF_CONTROL}
