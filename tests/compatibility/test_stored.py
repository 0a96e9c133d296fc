"""Every format version has a file in tests/model/stored. The tests of each kind of file check its numbers."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import recnet
from recnet import storage

STORED = sorted(Path(__file__).parents[1].glob("model/stored/*.safetensors"))


def version_of(path):
    with safe_open(path, "np") as file:
        return int(file.metadata()["format_version"])


def test_each_version_has_a_stored_file():
    newest = max(storage.FORMAT_VERSION, storage.CHECKPOINT_VERSION)
    assert set(map(version_of, STORED)) == set(range(1, newest + 1))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_file_opens_and_is_saved_again(path, tmp_path):
    recnet.load(path, backend="reference").save(tmp_path / "again")
    with safe_open(path, "np") as old, safe_open(tmp_path / "again", "np") as new:
        assert new.metadata()["model"] == old.metadata()["model"]
        names = [name for name in old.keys() if not name.startswith("checkpoint/")]  # noqa: SIM118
        assert new.keys() == names
        for name in names:
            assert new.get_tensor(name).tolist() == old.get_tensor(name).tolist()


def test_pickles_of_recnet_0_2_open():
    data, model, history = pickle.loads(STORED[0].with_name("objects_0_2.pickle").read_bytes())
    assert model.objective(data) == pytest.approx(history.objective[-1])
    assert history == pickle.loads(pickle.dumps(history))
    assert history.restarts == []
    halves = data.split([0.5, 0.5], seed=0, by="code")
    assert model.fit(recnet.Structures.concat(halves)).stop_reason == "converged"
    assert model.params["w"] == pytest.approx(2.05, abs=1e-3)


def test_estimators_of_recnet_0_2_predict_as_they_did():
    pytest.importorskip("sklearn")
    stored = STORED[0].with_name("estimators_0_2.pickle").read_bytes()
    data, classifier, shares, regressor, means = pickle.loads(pickle.dumps(pickle.loads(stored)))
    np.testing.assert_allclose(classifier.predict_proba(data), shares, rtol=1e-5)
    np.testing.assert_allclose(regressor.predict(data), means, rtol=1e-5)


def test_a_torch_module_of_recnet_0_2_computes_as_it_did():
    pytest.importorskip("torch")
    data, module, states = pickle.loads(STORED[0].with_name("module_0_2.pickle").read_bytes())
    np.testing.assert_allclose(module(data)["h"].detach(), states, rtol=1e-5)
