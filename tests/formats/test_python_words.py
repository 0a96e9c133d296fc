"""The identifiers, attribute names and constants of Python's syntax trees."""

import io

import recnet


def words(code, attribute):
    nodes = recnet.read(io.StringIO(code), format="python").nodes
    return [f"{kind} {word}" for kind, word in zip(nodes["kind"], nodes[attribute], strict=True) if word]


def test_identifiers_and_attribute_names():
    code = """
def f(self, *rest):
    global a, b
    from ..m import n as o
    try:
        self.items.sort(key=len)
    except E as error:
        match rest:
            case P(x=[*more], y=z): pass
"""
    assert ", ".join(words(code, "identifier")) == (
        "arg self, arg rest, Global a,b, alias o, ImportFrom ..m, Name self, Name len, keyword key, Name E, "
        "Name rest, Name P, MatchStar more, MatchAs z, ExceptHandler error, FunctionDef f"
    )
    assert words(code, "attribute") == ["alias n", "Attribute items", "Attribute sort", "MatchClass x,y"]


def test_constants_of_different_types_differ():
    huge = "0x1" + "0" * 5000
    found = words(f'def f(): return 0x1, 1.0, True, "1", b"1", None, ..., "", "\\ud800", {huge}', "constant")
    expected = ["1", "1.0", "True", "'1'", "b'1'", "None", "...", "''", r"'\ud800'", huge]
    assert found == [f"Constant {text}" for text in expected]
