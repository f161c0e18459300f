import json
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from collectors.env_factory import EnvFactory, serialize_env_kwargs
from worldmodel_env.episodes import Source
from worldmodel_env.redaction import redact_paths

PATHS = [
    "/private",
    "/data/private/scene.xml",
    "./private",
    "../private",
    "~/private",
    "~private/scenes",
    "$HOME/private",
    "private/scene.xml",
    "data/private/meshes",
    "private.xml",
    r"C:\Users\private",
    "C:/private",
    r"\\private\share",
    r"private\meshes",
    "file:///private",
    "--scene=/private",
    '<mesh file="/private"/>',
    Path("private"),
    PureWindowsPath("private"),
]


@pytest.mark.parametrize("path", PATHS, ids=str)
def test_path_is_redacted_at_any_depth(path):
    kwargs = {"a": path, "b": [{"c": (path,)}], "d": {path: 1}, "e": np.array([path])}
    stored = serialize_env_kwargs(kwargs)
    assert "private" not in json.dumps(stored)
    assert len(stored["d"]) == 1
    assert redact_paths(stored) == stored


@pytest.mark.parametrize(
    "value",
    ["ALE/Pong-v5", "rgb_array", "sensors/front", "m/s", "1.5", "", "https://example.org/a/b.xml", "a.b:Env-v0", 2.5],
)
def test_other_value_is_kept(value):
    assert serialize_env_kwargs({"option": value}) == {"option": value}


def test_keyword_or_file_system_identifies_ambiguous_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("private/meshes").mkdir(parents=True)
    stored = serialize_env_kwargs({"asset_dir": "private/absent", "assets": "private/meshes", "wind_dir": "north"})
    assert "private" not in json.dumps(stored)
    assert stored["wind_dir"] == "north"


def test_source_equals_its_redacted_form():
    redacted = Source("A-v0", serialize_env_kwargs({"scene": ["/data/a.xml"], "mesh": Path("b")}))
    assert redacted == Source("A-v0", {"scene": ["/data/a.xml"], "mesh": "PosixPath"})
    assert redacted != Source("A-v0", {"scene": ["/data/other.xml"], "mesh": "PosixPath"})
    assert redacted != Source("B-v0", redacted.env_kwargs)


@pytest.mark.parametrize("serialize_kwargs", [serialize_env_kwargs, dict])
def test_real_env_requires_only_path_that_differs_from_default(serialize_kwargs):
    def create_model(path):
        source = Source("Scene-v0", serialize_kwargs({"xml_file": path}))
        return SimpleNamespace(card=SimpleNamespace(source=source, frame_size=112))

    if "Scene-v0" not in gymnasium.registry:
        gymnasium.register("Scene-v0", gymnasium.Env, kwargs={"xml_file": "/data/default.xml"})
    assert EnvFactory.from_model(create_model("/data/default.xml"), "Scene-v0").kwargs == {}
    with pytest.raises(ValueError, match=r"xml_file.*Pass them again"):
        EnvFactory.from_model(create_model("/data/other.xml"), "Scene-v0")
    with pytest.raises(ValueError, match="redacted path"):
        EnvFactory.from_name("Scene-v0", serialize_env_kwargs({"xml_file": "/data/other.xml"}))
