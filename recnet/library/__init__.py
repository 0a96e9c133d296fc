"""Ready models to start from. Each is a `.rn` file here, whose first line says what it is."""

from importlib.resources import files

from recnet._support.arguments import ArgumentError


def names() -> list[str]:
    return sorted(file.name[:-3] for file in files(__name__).iterdir() if file.name.endswith(".rn"))


def text(name: str) -> str:
    """A model's text. The name may be spelled with hyphens, capitals or `.rn`."""
    wanted, known = name.lower().removesuffix(".rn").replace("-", "_"), names()
    if wanted not in known:
        from difflib import get_close_matches

        near = " or ".join(f"`{other}`" for other in get_close_matches(wanted, known, 2))
        hint = f"did you mean {near}? " if near else ""
        raise ArgumentError(f"the library has no model {name!r}; {hint}`recnet new` lists them all")
    return files(__name__).joinpath(f"{wanted}.rn").read_text(encoding="utf-8")


def summary(name: str) -> str:
    return text(name).partition("\n")[0].removeprefix("# ")
