"""Written by recnet: it puts compiled models into a wheel, and compiles nothing.

It takes the package in this folder, or else those in the folders below. Each has a `wheel.json`.
"""

import hashlib
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


def find_packages() -> dict[str, Any]:
    """By name, each package's `wheel.json` and folder."""
    here, found = Path("wheel.json"), {}
    for path in [here] if here.exists() else sorted(Path().glob("[!.]*/wheel.json")):
        contents = json.loads(path.read_bytes())
        if isinstance(contents, dict) and contents.get("format") == "recnet":
            found[path.parent.name or contents["name"]] = contents | {"folder": str(path.parent)}
    if not found:
        raise SystemExit("error: there is no package here; write one with `recnet compile`")
    for name, package in found.items():
        if not re.fullmatch(r"[\w-]+", name):
            raise SystemExit(f"error: no wheel can hold a package {name!r}; rename its model, and compile it")
        for file in package["files"]:
            if not Path(package["folder"], file).is_file():
                raise SystemExit(f"error: the package `{name}` lacks {file}; run `recnet compile` again")
    return found


def shared(packages: dict[str, Any], key: str) -> Any:
    """What all packages of one wheel must agree on."""
    (first, package), *others = packages.items()
    for name, other in others:
        if other[key] != package[key]:
            raise SystemExit(
                f"error: `{first}` is for {package[key]}, but `{name}` for {other[key]}; "
                "run `recnet compile` on both again"
            )
    return package[key]


def main() -> None:
    packages = find_packages()

    class Binary(Distribution):
        def has_ext_modules(self) -> bool:
            return True

    class Wheel(bdist_wheel):
        def get_tag(self) -> tuple[str, str, str]:
            """That of the Python which compiled the models, whichever one builds the wheel."""
            python, abi, platform = shared(packages, "tag").split("-")
            return python, abi, platform

    class Modules(build_py):
        def find_package_modules(self, package: str, package_dir: str) -> list[tuple[str, str, str]]:
            return [(package, "__init__", str(Path(package_dir, "__init__.py")))]

    # pip does not replace a distribution by another of the same version, so a new fit needs a new one.
    contents = json.dumps({name: package["files"] for name, package in packages.items()})
    # A build folder that stayed would bring an earlier model's files into the next wheel.
    with tempfile.TemporaryDirectory() as scratch:
        setup(
            name="-".join(re.findall("[A-Za-z0-9]+", " ".join(packages))[:8]) or "recnet-model",
            version=f"1+{hashlib.sha256(contents.encode()).hexdigest()[:12]}",
            description="Compiled by recnet",
            python_requires=shared(packages, "python"),
            install_requires=[shared(packages, "requires")],
            packages=list(packages),
            package_dir={name: package["folder"] for name, package in packages.items()},
            package_data={name: [*package["files"], "wheel.json"] for name, package in packages.items()},
            include_package_data=False,
            distclass=Binary,
            cmdclass={"bdist_wheel": Wheel, "build_py": Modules},
            options={"build": {"build_base": scratch}},
        )


if __name__ == "__main__":
    main()
