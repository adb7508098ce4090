import numpy as np
import onnx
import pytest

import onnx2expr

SCHEMA = """schema item {
    document item {
        field x type tensor<float>(d0[1],d1[3]) { indexing: attribute }
        field b type tensor<float>(d0[1],d1[1]) { indexing: attribute }
    }
    rank-profile ranked {
        onnx-model dot {
            file: models/dot.onnx
            input x: attribute(x)
            input b: attribute(b)
        }
        first-phase {
            expression: 2 * sum(onnx(dot).y)
        }
    }
}
"""


@pytest.fixture
def application(tmp_path, dot_model):
    root = tmp_path / "app"
    (root / "schemas").mkdir(parents=True)
    (root / "models").mkdir()
    (root / "schemas/item.sd").write_text(SCHEMA)
    onnx.save(dot_model, root / "models/dot.onnx")
    return root


def test_migrate_keeps_the_score(application, tmp_path):
    migration = onnx2expr.migrate(application, tmp_path / "fast")
    (model,) = migration.models
    assert (model.model, model.profiles, model.phase) == ("onnx(dot)", ["ranked"], "first phase")
    assert model.is_moved and model.after < model.before
    assert "item.ranked, first phase" in str(migration)
    assert (application / "schemas/item.sd").read_text() == SCHEMA

    inputs = {"attribute(x)": np.array([[1, 1, 2]]), "attribute(b)": np.array([[0.5]])}
    assert onnx2expr.open_package(tmp_path / "fast", "ranked").evaluate(inputs).scores.tolist() == [19]


def test_migrate_leaves_and_refuses(application, tmp_path):
    (model,) = onnx2expr.migrate(application, tmp_path / "fast", leave="dot").models
    assert not model.is_moved and model.before is None
    assert (tmp_path / "fast/schemas/item.sd").read_text() == SCHEMA
    with pytest.raises(onnx2expr.BadOptionError, match="would change"):
        onnx2expr.migrate(application, application)
