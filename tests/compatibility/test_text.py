"""What the author of a model wrote arrives in generated files only as text, if it arrives at all."""

import ast
import io
import json
import keyword
import re
import tokenize
import tomllib
from dataclasses import replace
from pathlib import Path

import Cython
import pytest
from click.testing import CliRunner

import recnet
from recnet.cli import main
from recnet.compiler.codegen.names import comment, variable_names
from recnet.compiler.pipeline import generate
from recnet.packaging.folders import package_name
from recnet.packaging.stubs import stub
from recnet.storage import load_saved, write_saved
from recnet_dsl import parse

MODEL = """\
model {model} over trees(outdegree = 2)  # {remark}
const {constant} = 2  # {remark}
input  u : categorical{{a, {label}}} from {attribute}  # {remark}
input  w : categorical(*)
state  {state} : real[{constant}]  # {remark}
output {output} : real  # {remark}
param  {parameter} : real[w, {constant}]  # {remark}
fn {function}(x) = tanh(x)  # {remark}
let below = sum({link} in children: q[{link}]^-1 {state})  # {remark}
{state} = {function}({parameter}[w] + below + (u == {label}))  # {remark}
{output} ~ Normal(sum({state}), 1)  # {remark}
"""
NAMES = ("model", "constant", "state", "output", "parameter", "function", "link")
PLAIN = {name: f"my_{name}" for name in NAMES} | {"remark": "", "label": '"b"', "attribute": '"u"'}

BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
TEXTS = [
    "".join(f"{each}marker = 1" for each in (*BREAKS, "\r\n", "\0", "\x1a")),
    "cython: marker=True\n# cython: marker=True",
    "distutils: libraries = marker\n# distutils: libraries = marker",
    "-*- coding: utf-7 -*- +AAo-marker",
    "*/ marker /* ??/",
    "\"\"\" + marker + ''' + \" + '",
    "{marker} %(marker)s $(marker) `marker` \\N{marker} \\x0amarker \\",
]
# The first four are spelled in full-width and bold letters, which Python reads as plain ones.
WORDS = ["\uff44\uff45\uff46", "\uff49mport", "\U0001d41cdef", "\uff2e\uff35LL", "include", "DEF", "_class_"]


def text_of(**changes):
    return MODEL.format(**PLAIN | changes)


def cython_of(file="plain.rn", **changes):
    return generate(parse(text_of(**changes), file=file), "float32").source


def tokens_of(source):
    return list(tokenize.tokenize(io.BytesIO(source.encode(errors="backslashreplace")).readline))


def code_of(source):
    """The encoding, and all but the comments."""
    return [token.string for token in tokens_of(source) if token.type != tokenize.COMMENT]


def assert_same_code(source, plain):
    assert code_of(source) == code_of(plain)
    assert len(source.splitlines()) == len(plain.splitlines())
    # Cython and `cythonize` look for settings in the comments before the first statement.
    heading = source[: source.index("\ncdef extern")].splitlines()
    assert heading[:2] == plain.splitlines()[:2]
    assert [line for line in heading[2:] if re.match(r"#\s*(cython|distutils)", line)] == []


def quoted(text):
    """As a string of the language, which cannot hold a line's end."""
    return '"{}"'.format(re.sub("[\n\r]", " ", text).replace("\\", "\\\\").replace('"', '\\"'))


@pytest.fixture(scope="module")
def plain():
    return cython_of()


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_comments_labels_attributes_and_file_names_stay_in_comments(text, plain):
    remark, file = re.sub("[\n\r]", "\n#", text), text.replace("/", "")
    strings = {"label": quoted(text), "attribute": quoted(text)}
    source = cython_of(file=file, remark=remark.replace("\n", " "), **strings)
    assert "marker" in source
    assert_same_code(source, plain)
    assert code_of(cython_of(remark=remark)) == code_of(plain)


def test_no_character_ends_a_comment():
    every = "".join(map(chr, range(0x110000)))
    line = comment(every, width=len(every))
    assert len(line.splitlines()) == 1
    assert code_of(f"{line}\nafter\n") == code_of("#\nafter\n")


@pytest.mark.parametrize("turn", range(len(WORDS)))
def test_names_become_plain_identifiers(turn, plain):
    names = dict(zip(NAMES, WORDS[turn:] + WORDS[:turn], strict=True))
    pairs = set(zip(code_of(cython_of(**names)), code_of(plain), strict=True))
    renamed = [new for new, old in pairs if new != old]
    assert renamed
    for name in renamed:
        assert re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)
        assert name not in (*keyword.kwlist, "cdef", "NULL", "include", "DEF")


def test_no_wish_for_a_name_gives_a_word_of_cython():
    from Cython.Compiler.Scanning import pyx_reserved_words

    names = variable_names()
    given = [names(wish, wish) for wish in (*pyx_reserved_words, *TEXTS, "", "1", "__class__")]
    assert len(set(given)) == len(given)
    assert [name for name in given if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)] == []
    assert not set(given) & set(pyx_reserved_words)


def test_no_name_is_a_word_that_cythons_parser_looks_for():
    """Words such as `restrict` are keywords only in some places, and are on no list."""
    parser = Path(Cython.__file__).with_name("Compiler").joinpath("Parsing.py").read_text(encoding="utf-8")
    tests = re.findall(r"""systring (?:==|!=|in) (\([^)]*\)|['"]\w+['"])""", parser)
    words = {word for test in tests for word in re.findall(r"""['"](\w+)['"]""", test)}
    assert {"const", "nogil"} <= words
    names = variable_names()
    assert [word for word in sorted(words) if names(word, word) == word] == []


def test_stubs_hold_names_as_strings():
    signature = parse(text_of()).signature
    plain = tokens_of(stub(signature, "PackagedModel"))
    for name in (*TEXTS, *WORDS):
        variables = tuple(replace(v, name=name) if v.role == "output" else v for v in signature.variables)
        changed = tokens_of(stub(replace(signature, name=name, variables=variables), "PackagedModel"))
        (token,) = (new for new, old in zip(changed, plain, strict=True) if new.string != old.string)
        assert ast.literal_eval(token.string) == name


@pytest.mark.filterwarnings("ignore:an `import` statement")
@pytest.mark.parametrize("stem", ["\uff0e\uff0e", "\u2025", "a\uff0fb", "\u2100"])
def test_a_package_name_never_normalises_to_a_path(stem):
    assert package_name(stem, "model.rn") == stem


def forged(folder, **changes):
    """A saved model with any metadata, and the right checksum."""
    model = recnet.compile_source(text_of(label=quoted(TEXTS[5]), remark=TEXTS[6]), backend="reference")
    model.prepare(data(), alphabets={"w": TEXTS})
    model.save(path := folder / "shared.safetensors")
    saved = replace(load_saved(str(path)), **changes)
    with path.open("wb") as stream:
        write_saved(saved, stream)
    return path


def data():
    return recnet.Structures.from_records(
        [{"children": [[], [0]], "nodes": {"u": ["a"] * 2, "w": TEXTS[:2]}}]
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"dtype": 'float32\n"""\nmarker = 32'},
        {"overrides": {"my_constant": "2; marker"}},
        {"overrides": {"my_constant\nmarker": 2}},
        {"constants": {"my_constant": "2; marker"}},
        {"seed": "marker"},
        {"file": ["marker"]},
        {"text": "import marker"},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_metadata_of_another_kind_is_refused_before_a_build(changes, tmp_path, monkeypatch):
    monkeypatch.setenv("RECNET_CACHE", str(tmp_path / "cache"))
    with pytest.raises(recnet.ModelError):
        recnet.load(forged(tmp_path, **changes))
    assert not (tmp_path / "cache").exists()


def test_a_saved_model_reaches_no_code_command_or_path_of_its_package(tmp_path, monkeypatch, plain):
    (folder := tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(folder)
    path = forged(folder, file="../../marker/" + "".join(TEXTS).replace("/", ""))
    result = CliRunner().invoke(main, ["compile", path.name, "-o", "out", "--native"])
    assert result.exit_code == 0, result.output

    package = folder / "out" / "shared"
    files = [file for file in tmp_path.rglob("*") if file.is_file() and file != path]
    assert {file.parent for file in files} == {package, package.parent}
    assert [file for file in files if "marker" in file.name] == []
    holders = {file.name for file in files if b"marker" in file.read_bytes()}
    assert holders == {"model.pyx", "model.json", "fitted.safetensors"}, "not the binary, nor its command"
    assert_same_code((package / "model.pyx").read_text(encoding="utf-8"), plain)
    assert json.loads((package / "wheel.json").read_bytes())["name"] == "shared"
    assert list(tomllib.loads((package / "pyproject.toml").read_text())) == ["build-system"]

    model, interpreted = (recnet.load(path, backend=backend) for backend in ("compiled", "reference"))
    assert model.alphabets["w"] == TEXTS
    assert model.predict(data())["my_output"] == pytest.approx(
        interpreted.predict(data())["my_output"], abs=1e-5
    )
