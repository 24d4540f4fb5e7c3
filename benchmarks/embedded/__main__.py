"""Memory and instruction counts of the exported controller, on Cortex-M processors under QEMU.

It needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.embedded.boards import BOARDS, KB, Firmware, measure, misses
from benchmarks.table import Table, run


def section(board, seed):
    with tempfile.TemporaryDirectory() as folder:
        firmware = Firmware(board, Path(folder))
        figures = measure(firmware, seed=seed)
    table = Table(f"{board.title}: {board.case.title}", "", "Measured", "Target")
    table.add("RAM with the stack [KB]", f"{figures.ram / KB:.1f}", board.ram // KB)
    table.add("Flash [KB]", f"{firmware.flash / KB:.1f}", board.flash // KB)
    table.add("And the trajectory's [KB]", f"{firmware.trajectory_flash / KB:.1f}", "")
    table.add("Instructions of the median step", f"{figures.usual:,}", "")
    table.add("Of the worst", f"{figures.worst:,}", f"{board.instructions:,}")
    table.add("Of the worst on jumps", f"{figures.worst_on_jumps:,}", f"{board.instructions:,}")
    table.add("And with limits set", f"{figures.worst_within_limits:,}", "")
    table.add("RMSE [mm]", f"{1e3 * figures.rmse:.1f}", f"{1e3 * board.rmse:g}")
    table.add("From Python's commands", f"{figures.difference:.0e}", f"{board.difference:g}")
    table.add("On jumps", f"{figures.difference_on_jumps:.0e}", "")
    for name in misses(firmware, figures):
        table.require(False, name)
    return table


if __name__ == "__main__":
    run(__doc__, {name: partial(section, board) for name, board in BOARDS.items()}, seed=0)
