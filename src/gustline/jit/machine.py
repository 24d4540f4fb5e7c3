"""LLVM IR to machine code, through a cache on disk that is checked before it is believed."""

import hashlib
import logging
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm
import platformdirs

_DIGEST_BYTES = 32
_NOTICEABLE_SOURCE_BYTES = 200_000
_loading = threading.Lock()
_engines: dict[bytes, llvm.ExecutionEngine] = {}


def load(source: str) -> llvm.ExecutionEngine:
    """Machine code for a module of IR. It stays loaded for the life of the process."""
    processor = _processor()
    identity = (llvmlite.__version__, llvm.get_process_triple(), *processor, source)
    key = hashlib.sha256("\0".join(identity).encode()).digest()
    with _loading:
        if key not in _engines:
            folder = os.environ.get("GUSTLINE_CACHE") or platformdirs.user_cache_dir("gustline")
            path = Path(folder, f"{key.hex()}.code")
            code = _read(path, key)
            if code is None:
                if len(source) > _NOTICEABLE_SOURCE_BYTES:
                    _announce()
                code = _compile(source, _target(*processor))
                _write(path, key, code)
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target(*processor))
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _engines[key] = engine
        return _engines[key]


@cache
def _announce() -> None:
    logging.getLogger(__name__).info("Compiling for this model. Later runs reuse the code.")


def _processor() -> tuple[str, str]:
    """LLVM's name for the processor, and its features."""
    if name := os.environ.get("GUSTLINE_CPU"):
        return name, ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target(name: str, features: str) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, reloc="pic", codemodel="small")


def _compile(source: str, target: llvm.TargetMachine) -> bytes:
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    # The code arrives unrolled and vectorised: it needs only its variables put in registers.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(2)))
    return target.emit_object(module)


def _read(path: Path, key: bytes) -> bytes | None:
    """The stored code, if it is whole and was made from this source for this processor."""
    with suppress(OSError):
        stored = path.read_bytes()
        code = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] == hashlib.sha256(key + code).digest():
            return code
    return None


def _write(path: Path, key: bytes, code: bytes) -> None:
    """Store the code atomically, where the cache can be written at all."""
    scratch = path.with_suffix(f".{os.urandom(6).hex()}")
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            scratch.write_bytes(hashlib.sha256(key + code).digest() + code)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
