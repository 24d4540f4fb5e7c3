"""The code cache: files that are checked before they are believed, and never needed."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

_DIGEST_BYTES = 32


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _path(key: str) -> Path:
    return Path(os.environ.get("GUSTLINE_CACHE") or platformdirs.user_cache_dir("gustline"), key)


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def read(key: str) -> bytes | None:
    """What was stored, if it is whole and was stored under this very key."""
    with suppress(OSError):
        stored = _path(key).read_bytes()
        if stored[:_DIGEST_BYTES] == _seal(key, content := stored[_DIGEST_BYTES:]):
            return content
    return None


def write(key: str, content: bytes) -> None:
    """Store atomically, where the cache can be written at all."""
    path = _path(key)
    scratch = path.with_suffix(f".{os.urandom(6).hex()}")
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            scratch.write_bytes(_seal(key, content) + content)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
