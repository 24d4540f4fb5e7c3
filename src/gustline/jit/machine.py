"""LLVM IR to machine code for this processor, and that code into this process."""

import logging
import os
import sys
import threading
from functools import cache

import llvmlite
import llvmlite.binding as llvm

from gustline.jit import store
from gustline.jit.form import Target

_NOTICEABLE_SOURCE_BYTES = 200_000
_loading = threading.Lock()
_engines: dict[str, llvm.ExecutionEngine] = {}


def host() -> Target:
    """AVX-512 is used from Ice Lake and Zen 4 on. Earlier processors slow their clocks for it."""
    return Target(lanes=8 if "+avx512vbmi2" in _processor()[1] else 4)


def code_key(*identity: str) -> str:
    """A name for code that holds only for this compiler and processor."""
    return store.digest(llvmlite.__version__, llvm.get_process_triple(), *_processor(), *identity)


def load(key: str, source: str | None) -> llvm.ExecutionEngine | None:
    """The code of this name, compiled from `source` if need be. It stays loaded for good."""
    with _loading:
        if key not in _engines:
            code = store.read(key)
            if code is None:
                if source is None:
                    return None
                if len(source) > _NOTICEABLE_SOURCE_BYTES:
                    _announce()
                code = _compile(source)
                store.write(key, code)
            # On ARM, llvmlite keeps code and constants in one block, as the small model needs.
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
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


def _target() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return machine_for(llvm.get_process_triple(), *_processor())


def machine_for(triple: str, processor: str, features: str = "") -> llvm.TargetMachine:
    # LLVM loads only ELF on Windows, which llvmlite asks for only with its own code model.
    model = {} if sys.platform == "win32" else {"reloc": "pic", "codemodel": "small"}
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(processor, features, opt=2, **model)


def _compile(source: str) -> bytes:
    return object_code(source, _target())


def object_code(source: str, target: llvm.TargetMachine) -> bytes:
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    # The code arrives unrolled and vectorised: it needs only its variables put in registers.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(2)))
    return target.emit_object(module)
