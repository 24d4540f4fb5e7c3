"""Tables, TOML, atomic writes and the input error. Importing this package itself is cheap."""

from gustline.files.atomic import atomic_path, refuse_overwrite, write_text
from gustline.files.errors import InputError, import_extra, require_file

__all__ = [
    "InputError",
    "atomic_path",
    "import_extra",
    "refuse_overwrite",
    "require_file",
    "write_text",
]
