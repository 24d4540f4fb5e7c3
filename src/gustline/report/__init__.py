"""Pictures of results: one self-contained HTML page for each."""

from gustline.report.reports import load_result, write_report

__all__ = ["load_result", "write_report"]
