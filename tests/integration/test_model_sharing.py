"""Models from third parties: untrusted files, and downloads from a local mock of the Hugging Face Hub."""

import hashlib
import os
import pickle
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import gymnasium
import pytest

import worldmodel
import worldmodel_env
from support.format1 import FIXTURE_DIRECTORY
from support.model_files import replace_weights, set_metadata_value
from worldmodel_env.checkpoints import save

MODEL_DIRECTORY = FIXTURE_DIRECTORY / "push" / "model"


class CreateFileOnUnpickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


class HubRequestHandler(BaseHTTPRequestHandler):
    """Serves MODEL_DIRECTORY as the repository owner/tiny."""

    def do_HEAD(self):
        self.send_file_headers()

    def do_GET(self):
        self.wfile.write(self.send_file_headers())

    def send_file_headers(self):
        """Send the status and the headers, and return the body."""
        self.server.user_agents.append(self.headers["User-Agent"])
        if self.path.startswith("/owner/tiny/resolve/"):
            body = (MODEL_DIRECTORY / self.path.rpartition("/")[2]).read_bytes()
            headers = {"X-Repo-Commit": "a" * 40, "ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}
            self.send_response(200)
        else:
            body = b""
            headers = {"X-Error-Code": "RepoNotFound"}
            self.send_response(404)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return body


@pytest.fixture
def hub_server():
    with HTTPServer(("127.0.0.1", 0), HubRequestHandler) as server:
        server.user_agents = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("format_version", [1, 2])
def test_untrusted_model_executes_no_code(tmp_path, monkeypatch, format_version):
    marker_path = tmp_path / "executed"
    (tmp_path / "untrusted_module.py").write_text(f"open({str(marker_path)!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    directory = tmp_path / "model"
    if format_version == 1:
        shutil.copytree(MODEL_DIRECTORY, directory)
    else:
        save(worldmodel_env.load(MODEL_DIRECTORY), directory)

    set_metadata_value(directory, "card.source.env_id", "untrusted_module:Corridor-v0")
    with pytest.raises(ValueError, match="Name the env"):
        worldmodel.plan(directory)
    with pytest.raises(ValueError, match="Name the env"):
        gymnasium.make("Real-v0", model=directory)
    gymnasium.make("Imagined-v0", model=directory).reset()
    worldmodel.inspect(directory)

    replace_weights(directory, pickle.dumps(CreateFileOnUnpickle(marker_path)) + bytes(10**6))
    with pytest.raises(ValueError, match="does not describe"):
        worldmodel_env.load(directory)
    assert not marker_path.exists()


def test_load_downloads_hub_repository_without_telemetry(hub_server, tmp_path):
    code = "from worldmodel_env import load; print(load('owner/tiny').fingerprint); load('owner/other')"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub_server.server_port}", "HF_HOME": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.strip() == worldmodel_env.load(MODEL_DIRECTORY).fingerprint, result.stderr
    assert "There is no model 'owner/other', here or on Hugging Face" in result.stderr
    # With telemetry, the user agent lists the installed frameworks.
    assert hub_server.user_agents
    assert not any("torch/" in user_agent for user_agent in hub_server.user_agents)
