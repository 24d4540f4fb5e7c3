"""A controller as dependency-free C99."""

from gustline.export.project import CProject, export_c

__all__ = ["CProject", "export_c"]
