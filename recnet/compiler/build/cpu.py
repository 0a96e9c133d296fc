"""The instructions that this CPU has, and those that a binary needs. Nothing here starts a process."""

import os
import sys
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

import numpy  # noqa: F401  (`_probed` looks it up by name)

_X86 = """SSSE3 SSE4_1 SSE4_2 SSE4A POPCNT MOVBE ADX TBM XOP GFNI BMI2 F16C FMA FMA4 AVX AVX2 AVXVNNI AVX512F
    AVX512CD AVX512VL AVX512BW AVX512DQ AVX512ER AVX512PF AVX512IFMA AVX512VBMI AVX512VBMI2 AVX512VNNI
    AVX512BITALG AVX512VPOPCNTDQ AVX512BF16 AVX512FP16"""

_FEATURE_OF_MACRO = {
    **{f"__{name}__": name.replace("_", "").lower() for name in _X86.split()},
    "__SSE3__": "pni",
    "__BMI__": "bmi1",
    "__LZCNT__": "abm",
    "__ARM_FEATURE_ATOMICS": "atomics",
    "__ARM_FEATURE_BF16": "bf16",
    "__ARM_FEATURE_COMPLEX": "fcma",
    "__ARM_FEATURE_DOTPROD": "asimddp",
    "__ARM_FEATURE_FP16_VECTOR_ARITHMETIC": "asimdhp",
    "__ARM_FEATURE_MATMUL_INT8": "i8mm",
    "__ARM_FEATURE_QRDMX": "asimdrdm",
    "__ARM_FEATURE_RCPC": "lrcpc",
    "__ARM_FEATURE_SHA3": "sha3",
    "__ARM_FEATURE_SVE": "sve",
    "__ARM_FEATURE_SVE2": "sve2",
}
"""The extensions that a compiler may use unasked: its macro, and Linux's name without underscores."""

_NUMPY_SPELLINGS = {"sse3": "pni", "bmi": "bmi1", "lzcnt": "abm", "fma3": "fma"}
_CPUINFO = Path("/proc/cpuinfo")
_MODEL_FIELDS = ("vendor_id", "cpu family", "model", "CPU implementer", "CPU part", "cpu")


def required(macros: Collection[str]) -> list[str]:
    """The features that code needs if it was compiled with these predefined macros."""
    return sorted(feature for macro, feature in _FEATURE_OF_MACRO.items() if macro in macros)


def missing(features: Iterable[str]) -> list[str]:
    """The `features` that the system or the CPU itself denies."""
    listed, probed = _listed(), _probed()
    return [name for name in features if (listed and name not in listed) or not probed.get(name, True)]


def identity() -> dict[str, object]:
    """The facts about this CPU that `-march=native` depends on."""
    return {
        "machine": os.uname().machine,
        "model": [_cpuinfo().get(name) for name in _MODEL_FIELDS],
        "listed": _listed(),
        "probed": sorted(name for name, present in _probed().items() if present),
    }


def _listed() -> list[str]:
    flags = _cpuinfo().get("flags") or _cpuinfo().get("Features", "")
    return sorted(flags.replace("_", "").split())


@cache
def _cpuinfo() -> dict[str, str]:
    fields: dict[str, str] = {}
    try:
        with _CPUINFO.open(encoding="ascii", errors="replace") as lines:
            for line in lines:
                if not line.strip():  # The other processors repeat the first, and are slow to list.
                    break
                name, _, value = line.partition(":")
                fields[name.strip()] = value.strip()
    except OSError:
        pass  # Not Linux: NumPy's probe is all that there is.
    return fields


def _probed() -> dict[str, bool]:
    """NumPy asks the CPU itself, so it is right on macOS and under emulators, which list the host's."""
    if os.environ.get("NPY_DISABLE_CPU_FEATURES") or os.environ.get("NPY_ENABLE_CPU_FEATURES"):
        return {}
    core = sys.modules.get("numpy._core._multiarray_umath") or sys.modules.get("numpy.core._multiarray_umath")
    found: dict[str, bool] = getattr(core, "__cpu_features__", {})
    return {_NUMPY_SPELLINGS.get(name.lower(), name.lower()): present for name, present in found.items()}
