"""gcc, with a cache outside the repository."""

import hashlib
import logging
import subprocess
from pathlib import Path

import platformdirs

CACHE = Path(platformdirs.user_cache_dir("gustline-peers"))
FLAGS = ("-O3", "-march=native", "-fno-math-errno", "-fPIC", "-w")


def digest(*parts):
    return hashlib.sha256(repr((FLAGS, parts)).encode()).hexdigest()[:16]


def announce(peer, problem):
    logging.getLogger(__name__).info("Compiling %s for %d nodes, once.", peer, problem.nodes)
    CACHE.mkdir(parents=True, exist_ok=True)


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def gcc(output, *arguments):
    """Make `output`, which then exists only if it is whole."""
    scratch = output.with_suffix(".partial")
    run("gcc", *FLAGS, *arguments, "-o", scratch)
    return scratch.replace(output)


def object_file(source, options):
    """Compile a C file, unless the same code was compiled for another horizon or QP solver."""
    output = CACHE / f"{digest(run('gcc', '-E', '-P', *options, source))}.o"
    return output if output.exists() else gcc(output, "-c", source, *options)
