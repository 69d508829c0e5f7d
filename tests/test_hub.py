"""The real Hub client, against a stand-in on loopback."""

import base64
import hashlib
import json
import os
import re
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import photo, random_checkpoint, save, spawn

from denoisecli.architectures import FlatConfig

COMMIT = "c0ffee" + "0" * 34


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        if not (match := re.fullmatch(r"/(\w+/\w+)/resolve/(\w+)/(.+)", self.path)):
            return self.answer(404)
        repo, revision, name = match.groups()
        if repo == "us/gated" and self.headers["Authorization"] != "Bearer secret":
            return self.answer(403, X_Error_Code="GatedRepo")
        if repo not in ("us/nets", "us/gated"):
            return self.answer(404, X_Error_Code="RepoNotFound")
        if revision not in ("main", "v1", COMMIT):
            return self.answer(404, X_Error_Code="RevisionNotFound")
        if name not in self.server.files:
            return self.answer(404, X_Error_Code="EntryNotFound")
        content = self.server.files[name]
        self.server.downloads += self.command == "GET"
        self.answer(200, content, ETag=f'"{hashlib.sha256(content).hexdigest()}"', X_Repo_Commit=COMMIT)

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != "Bearer secret":
            return self.answer(403)
        if self.path == "/api/repos/create":
            self.server.created = json.loads(body)
            return self.answer(200, {"url": f"{self.server.address}/us/nets"})
        if "/preupload/" in self.path:
            files = [
                {"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in json.loads(body)["files"]
            ]
            return self.answer(200, {"files": files})
        for line in map(json.loads, body.splitlines()):
            if line.get("key") == "file":
                self.server.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
        self.answer(200, {"commitOid": COMMIT, "commitUrl": f"{self.server.address}/us/nets/commit/{COMMIT}"})


@pytest.fixture
def hub(cli):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.address, server.downloads = f"http://127.0.0.1:{server.server_port}", 0
        server.files = {"dir/m.safetensors": random_checkpoint("m.safetensors", FlatConfig(width=4)).read_bytes()}
        Path("weights.toml").touch()
        own = {
            "HF_ENDPOINT": server.address,
            "HF_HOME": "hf",
            "DENOISE_WEIGHTS": "weights.toml",
            "NO_PROXY": "127.0.0.1",
        }
        plain = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        server.denoise = lambda *arguments, **more: spawn(*arguments, env=plain | own | more)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_downloaded_once_verified_and_works_offline(hub):
    address = "hf://us/nets/dir/m.safetensors@v1"
    assert "offline mode is on" in hub.denoise("models", "pull", address, HF_HUB_OFFLINE="1").stderr
    path = Path(hub.denoise("models", "pull", address).stdout.strip())
    assert hub.denoise(save("a.png", photo()), "--model", address, HF_HUB_OFFLINE="1").returncode == 0
    assert hub.denoise("models", "pull", address).returncode == 0 and hub.downloads == 1
    path.write_bytes(path.read_bytes()[:-4] + b"rot!")
    assert hub.denoise("models", "pull", address).returncode == 0
    assert path.read_bytes() == Path("m.safetensors").read_bytes()


def test_each_failure_has_its_own_message(hub):
    Path("weights.toml").write_text(
        f'[mine]\nsha256 = "{"0" * 64}"\nhub = {{ repo = "us/nets", file = "dir/m.safetensors" }}'
    )
    for model, cause in {
        "hf://us/none/m.safetensors": "repository not found",
        "hf://us/nets/none.safetensors": "file not found",
        "hf://us/nets/dir/m.safetensors@v9": "revision not found",
        "hf://us/gated/dir/m.safetensors": "is gated",
        "hf://us": "hf://owner/repo/file",
        "mine": "wrong hash",
    }.items():
        result = hub.denoise("models", "pull", model, HF_HUB_DISABLE_PROGRESS_BARS="1")
        assert result.returncode == 1 and cause in result.stderr and result.stderr.count("\n") == 1, result.stderr
    assert hub.denoise("models", "pull", "hf://us/gated/dir/m.safetensors", HF_TOKEN="secret").returncode == 0


def test_a_pushed_model_can_be_pulled_by_the_printed_entry(hub):
    assert "hf auth login" in hub.denoise("models", "push", "m.safetensors", "us/nets", HF_TOKEN="wrong").stderr
    result = hub.denoise("models", "push", "m.safetensors", "addunet-flat", "us/nets", HF_TOKEN="secret")
    assert tomllib.loads(result.stdout)["m"]["hub"] == {"repo": "us/nets", "file": "m.safetensors", "revision": COMMIT}
    assert hub.created.get("private") or hub.created["visibility"] == "private"
    assert b"## Limits" in hub.files["addunet-flat.md"] and b"# m" in hub.files["README.md"]
    Path("weights.toml").write_text(result.stdout, "utf-8")
    assert Path(hub.denoise("models", "pull", "m").stdout.strip()).read_bytes() == Path("m.safetensors").read_bytes()


@pytest.mark.skipif(not os.environ.get("DENOISE_TEST_HUB"), reason="set DENOISE_TEST_HUB=1 to use the real Hub")
def test_a_real_classifier_arrives_and_is_refused(cli, spandrel):
    address = "hf://timm/resnet18.a1_in1k/model.safetensors"
    assert Path(cli("models", "pull", address).out.strip()).stat().st_size > 40e6
    assert "not a denoiser" in cli(save("a.png", photo()), "--model", address, status=1).err
