"""A copy of the checkout in which all C code runs under AddressSanitizer and UBSan."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CHECKS = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-wrapv"
# The builds take far longer than the runs. So checks are calls, and UBSan leaves bad pointers to ASan.
FLAGS = (
    f"{CHECKS} -fno-sanitize=null,pointer-overflow,object-size -fno-sanitize-address-use-after-scope"
    " --param=asan-instrumentation-with-call-threshold=0 -Og -g1"
)
# Python does not free all that it holds before it ends, so leaks are not looked for.
_OPTIONS = "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=3:quarantine_size_mb=32"
_LEFT_OUT = shutil.ignore_patterns("*.so", "__pycache__")


class Copy:
    """It lies in `folder`, with a cache of its own. GCC builds it."""

    def __init__(self, folder):
        self.root, self._reports = Path(folder, "checkout"), Path(folder, "reports")
        self._reports.mkdir(parents=True)
        for name in "recnet", "recnet_dsl", "tests", "examples":
            shutil.copytree(CHECKOUT / name, self.root / name, ignore=_LEFT_OUT)
        shutil.copy(CHECKOUT / "pyproject.toml", self.root)
        Path(folder, "shared").symlink_to(CHECKOUT.parent / "shared")

    def build(self, pattern="*.pyx"):
        """Build the fixed extensions. Not by setup.py, whose flags would win over these."""
        sources = [
            str(path.relative_to(self.root)) for path in sorted(self.root.glob(f"recnet/**/{pattern}"))
        ]
        flags = f"{FLAGS} -O0 -I{shlex.quote(str(self.root / 'recnet' / 'runtime'))}"
        done = subprocess.run(
            [sys.executable, "-m", "Cython.Build.Cythonize", "-q", "-3", "--inplace", "--force", *sources],
            cwd=self.root,
            env=os.environ | {"CC": "gcc", "CFLAGS": flags, "LDFLAGS": CHECKS},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"the extensions could not be built:\n{done.stdout}{done.stderr}")

    def test(self, *arguments, allocator="pymalloc"):
        """Whether pytest passes. The allocator "malloc" also guards Python's small objects, and is slower."""
        log = f"log_path='{self._reports / 'report'}'"
        environment = {
            # Python itself is not sanitized, so the library must come first. The C++ one is for exceptions.
            "LD_PRELOAD": f"{_library('libasan.so')} {_library('libstdc++.so')}",
            "ASAN_OPTIONS": f"{log}:{_OPTIONS}",
            "UBSAN_OPTIONS": f"{log}:print_stacktrace=1",
            "CC": "env -u LD_PRELOAD gcc",
            "CFLAGS": FLAGS,
            "PYTHONMALLOC": allocator,
            "PYTHONPATH": str(self.root),
            "OMP_NUM_THREADS": "1",
        }
        # UBSan may write to the standard error, which must outlive a test that it stops.
        options = ["-q", "--capture=sys", "-p", "tests.safety.fences", "-p", "no:faulthandler"]
        command = [sys.executable, "-m", "pytest", *options, *arguments]
        return not subprocess.run(
            command, cwd=self.root, env=os.environ | environment, check=False
        ).returncode

    def reports(self):
        """What the sanitizers have written so far, in any process. Each is given once."""
        texts = []
        for path in sorted(self._reports.iterdir()):
            texts.append(path.read_text(errors="replace"))
            path.unlink()
        # An allocation that is refused gives a warning, and then a `MemoryError` as it should.
        return [text for text in texts if "ERROR" in text or "runtime error" in text]


def _library(name):
    path = subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
    if not Path(path).is_file():
        raise RuntimeError(f"GCC has no {name}")
    return path
