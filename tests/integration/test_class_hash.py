import os
import subprocess
import sys

from support.class_hash import CONSTANTS, SOURCE, compute_source_hash
from worldmodel_env.training.class_hash import compute_class_hash


def test_hash_is_equal_in_another_process(monkeypatch, tmp_path):
    (tmp_path / "user_constants.py").write_text(CONSTANTS)
    script = f"{SOURCE}\nfrom {compute_class_hash.__module__} import *\nprint(compute_class_hash(Custom))"
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert output.strip() == compute_source_hash(monkeypatch)
