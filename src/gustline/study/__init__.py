"""Comparisons and sweeps: many flights, on the local cores or on a Dask cluster."""

from gustline.report.results import Results
from gustline.study.design import Study
from gustline.study.running import compare, sweep

__all__ = ["Results", "Study", "compare", "sweep"]
