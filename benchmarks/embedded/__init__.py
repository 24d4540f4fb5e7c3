"""The exported controller on emulated Cortex-M processors."""
