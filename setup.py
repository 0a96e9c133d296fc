"""Builds the fixed Cython extensions. Models are compiled later, on the user's machine."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

COMMON = [Path("recnet/runtime", name) for name in ("float_mode.h", "red_zones.h", "watch.h")]

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=["recnet/runtime"],
        depends=sorted(str(header) for header in {*source.parent.glob("*.h"), *COMMON}),
        extra_compile_args=["-O3", "-g0"],
    )
    for source in sorted(Path("recnet").rglob("*.pyx"))
]
setup(
    ext_modules=cythonize(extensions, build_dir="build", language_level=3),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
