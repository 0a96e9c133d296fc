"""This module lists the public names as a fact per line. Only a change that breaks a caller removes one."""

import inspect
import re
from importlib import import_module

import click

MODULES = (
    "recnet",
    "recnet.automata",
    "recnet.interop.pandas",
    "recnet.interop.sklearn",
    "recnet.interop.torch",
    "recnet.package",
    "recnet.plot",
    "recnet_dsl",
)
RESULTS = (
    "recnet.constructive.tree.NeuralTree",
    "recnet.encoding.unfold.EncodingNetwork",
    "recnet.learning.history.History",
    "recnet.engine.parameters.Parameters",
)
"""Classes that users are given, but never import: their members are public, and their homes are not."""
PROTOCOLS = ("__add__", "__call__", "__contains__", "__getitem__", "__iter__", "__len__", "__setitem__")
SHOWN_MEMBERS = {
    "EncodingNetwork": {"independent", "to_networkx"},
    "recnet_dsl.Diagnostic": {"code", "column", "line", "to_dict"},
    "recnet_dsl.Network": {"classification", "edges", "parameters", "text", "to_networkx", "warnings"},
}
"""The compiler passes these records around. Their other members, and their constructors, may change."""
UNSHOWN = re.compile(
    r"recnet\.(Model|Structures|DataError|ModelError)\(.*"  # Users are given these objects, and make none.
    r"|recnet\.(limits\.check|limits\.names|package\.write_package)\(.*"
    r"|.*\.extra_repr\(\)"  # PyTorch calls it.
)
"""The manual does not show these, so nothing pins them. Released packages import the rest of `package`."""


def is_shown(fact):
    owner, mark, member = re.match(r"((?:recnet_dsl\.)?\w+)([.(]?)(\w*)", fact).groups()
    if owner in SHOWN_MEMBERS and mark:
        return mark == "." and member in SHOWN_MEMBERS[owner]
    return not UNSHOWN.fullmatch(fact)


def facts():
    yield from filter(is_shown, python_facts(MODULES, RESULTS))
    yield from command_facts("recnet", import_module("recnet.cli").main)


def python_facts(modules, results):
    things = {}
    for module in map(import_module, modules):
        things |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    first_names = {}
    for name, thing in things.items():
        first = first_names.setdefault(id(thing), name)
        if first != name:
            yield f"{name} is {first}"
        elif inspect.isclass(thing):
            yield from class_facts(name, thing, things)
        elif callable(thing):
            yield from call_facts(name, thing)
        else:
            yield name
            yield from member_facts(name, type(thing))
    for path in results:
        home, _, name = path.rpartition(".")
        yield from member_facts(name, getattr(import_module(home), name))


def class_facts(name, cls, things):
    yield name
    parents = [base for base in cls.__mro__[1:] if base in things.values()]
    built_in = [base for base in cls.__mro__[1:-1] if base.__module__ == "builtins"]
    yield from (f"{name} is a {base.__name__}" for base in [*parents, *built_in[:1]])
    if is_ours(cls.__init__):
        yield from call_facts(name, cls.__init__, takes_self=True)
    inherited = {fact for parent in parents for fact in member_facts(name, parent)}
    yield from set(member_facts(name, cls)) - inherited


def member_facts(name, cls):
    ours = [vars(base) for base in cls.__mro__ if is_ours(base)]
    for member in {each for space in ours for each in (*space, *space.get("__annotations__", ()))}:
        if member.startswith("_") and member not in PROTOCOLS:
            continue
        value = inspect.getattr_static(cls, member, None)
        if inspect.isfunction(value) or isinstance(value, classmethod | staticmethod):
            yield from call_facts(f"{name}.{member}", getattr(cls, member), inspect.isfunction(value))
        elif not type(value).__module__.startswith("sklearn"):  # It adds members to its subclasses.
            yield f"{name}.{member}"


def call_facts(name, function, takes_self=False):
    """What a call must pass; then each option, with its position if it has one."""
    required, parameters = [], list(inspect.signature(function).parameters.values())
    for position, each in enumerate(parameters[takes_self:], 1):
        if each.kind is each.VAR_POSITIONAL:
            yield f"{name}(..., {position}: *)"
        elif each.kind is each.VAR_KEYWORD:
            yield f"{name}(..., **)"
        elif each.default is each.empty:
            required.append(
                each.name + {each.KEYWORD_ONLY: "=", each.POSITIONAL_ONLY: "/"}.get(each.kind, "")
            )
        else:
            place = "" if each.kind is each.KEYWORD_ONLY else f"{position}: "
            yield f"{name}(..., {place}{each.name}={each.default!r})"
    yield f"{name}({', '.join(required)})"


def command_facts(name, command):
    required = []
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for position, argument in enumerate(arguments, 1):
        required += [argument.name.upper()] * argument.required
        yield from [f"$ {name} [argument {position}]"] * (not argument.required)
        yield from [f"$ {name} [argument {position}, repeated]"] * (argument.nargs == -1)
    for option in (each for each in command.params if isinstance(each, click.Option)):
        flag = max(option.opts, key=len)
        required += [flag] * option.required
        yield from (f"$ {name} {each}{' VALUE' * (not option.is_flag)}" for each in option.opts)
        yield from (f"$ {name} {each}" for each in option.secondary_opts)
        yield from (f"$ {name} {flag}={choice}" for choice in getattr(option.type, "choices", ()))
        if option.multiple:
            yield f"$ {name} {flag} [repeated]"
        if not option.is_flag and isinstance(option.default, str | int | float):
            yield f"$ {name} {flag} [default: {option.default}]"
    yield " ".join(["$", name, *required])
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from command_facts(f"{name} {word}", subcommand)


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("recnet")
