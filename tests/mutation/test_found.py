"""The smallest case of each kind of fault that mutation has found."""

import io

import pytest

import recnet
from recnet.model.resumption import check_facts
from tests.mutation import samples


def test_a_letter_across_two_columns_of_a_molfile():
    molfile = "\n\n\n  1  0\n    0.0000    0.0000    0.0000 Cl\u00e9 0  0\nM  END\n"
    with pytest.raises(recnet.DataError, match="RDKit refuses"):
        recnet.read(io.StringIO(molfile), format="sdf")


def test_a_category_that_no_float_holds():
    data = recnet.Structures.from_records(samples.RECORDS[:1])
    model = recnet.compile_source(samples.SAVED[0], backend="reference")
    model.prepare(data, alphabets={"y": [0, 10**400]})
    assert model.predict(data)["y"].tolist() in ([0], [10**400])


def test_a_table_that_declares_its_delimiter_is_not_terms():
    assert recnet.read(io.StringIO("sep=;\nk;x\na;b\n")).nodes["x"].tolist() == ["b"]


def test_a_refusal_that_quotes_a_checkpoint_can_be_printed():
    with pytest.raises(recnet.RecnetError) as refusal:
        check_facts("c", {"`tolerance`": "\ud800"}, {"`tolerance`": None})
    assert rb"was \ud800" in str(refusal.value).encode()


def test_a_refusal_that_quotes_a_version_can_be_printed(tmp_path):
    header = rb'{"__metadata__": {"format": "recnet", "format_version": "\ud800"}}'
    (tmp_path / "m").write_bytes(len(header).to_bytes(8, "little") + header)
    with pytest.raises(recnet.ModelError) as refusal:
        recnet.load(tmp_path / "m")
    assert rb"version \ud800" in str(refusal.value).encode()
