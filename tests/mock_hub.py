"""A mock Hugging Face Hub on a loopback port, with the routes that the real client uses to push and load.

    with start_mock_hub() as hub:
        subprocess.run([...], env=hub.env)
        hub.files("me/name", "model")["README.md"]

The Hugging Face libraries read their settings on import, hence the subprocess. A script that loads a
dataset must also set `datasets.config.USE_PARQUET_EXPORT = False`, or it sends a request to another host.
"""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

USER, TOKEN = "me", "hf_standin"
LFS_SUFFIXES = (".bin", ".npz", ".onnx", ".parquet", ".safetensors")


@dataclass
class Repo:
    files: dict[str, bytes] = field(default_factory=dict)
    private: bool = False

    @property
    def sha(self) -> str:
        return _compute_blob_id(
            repr(sorted((path, _compute_blob_id(data)) for path, data in self.files.items())).encode()
        )


@dataclass
class Hub:
    """`env` is a complete subprocess environment. If `status` is set, every response has that status code."""

    url: str
    env: dict[str, str]
    status: int | None = None
    cuts_weights_short: bool = False
    repos: dict[tuple[str, str], Repo] = field(default_factory=dict)  # By type and id.
    requests: list[tuple[str, str]] = field(default_factory=list)  # Method and path.
    blobs: dict[str, bytes] = field(default_factory=dict)

    def files(self, repo_id: str, repo_type: str = "model") -> dict[str, bytes]:
        """Return a repository's mutable mapping of paths to contents. Raise KeyError if it does not exist."""
        return self.repos[repo_type, repo_id].files


@contextmanager
def serve(handler: type[BaseHTTPRequestHandler]) -> Iterator[str]:
    """Run an HTTP server on a free loopback port, and yield its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def start_mock_hub() -> Iterator[Hub]:
    """Yield an empty mock Hub, whose `env` has a valid token and an empty cache directory."""

    class Handler(_Handler):
        pass

    with TemporaryDirectory() as hf_home, serve(Handler) as url:
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": hf_home,
            "HF_HUB_OFFLINE": "0",
            "TRANSFORMERS_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        Handler.hub = Hub(url, env)
        yield Handler.hub


def _compute_blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


_REPO_ID_PATTERN = r"(?P<id>[^/]+/[^/]+)"
_API_ROUTE = re.compile(
    rf"/api/(?P<type>model|dataset|space)s/{_REPO_ID_PATTERN}(/(?P<verb>[^/]+)(/[^/]+/?(?P<path>.*))?)?"
)
_FILE_ROUTE = re.compile(
    rf"/((?P<type>dataset|space)s/)?{_REPO_ID_PATTERN}/(?P<verb>resolve)/[^/]+/(?P<path>.+)"
)


class _Handler(BaseHTTPRequestHandler):
    hub: Hub

    def handle_request(self) -> None:
        url = urlsplit(self.path)
        path, self.query = unquote(url.path), parse_qs(url.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.hub.requests.append((self.command, path))
        needs_token = path.endswith(("/repos/create", "/whoami-v2")) or "/commit/" in path
        if self.hub.status:
            message = f"the stand-in answers {self.hub.status}"
            self.send_reply({"error": message}, self.hub.status, {"X-Error-Message": message})
        elif needs_token and self.headers.get("Authorization") != f"Bearer {TOKEN}":
            self.send_reply({"error": "Invalid username or password."}, 401)
        elif path == "/api/whoami-v2":
            self.send_reply(
                {"name": USER, "type": "user", "orgs": [], "auth": {"accessToken": {"role": "write"}}}
            )
        elif path == "/api/validate-yaml":
            self.send_reply({})
        elif path == "/api/repos/create":
            self.create_repo(json.loads(self.body))
        elif path.endswith(".git/info/lfs/objects/batch"):
            objects = json.loads(self.body)["objects"]
            for item in objects:
                item["actions"] = {"upload": {"href": f"{self.hub.url}/lfs/{item['oid']}"}}
            self.send_reply({"transfer": "basic", "objects": objects})
        elif self.command == "PUT" and path.startswith("/lfs/"):
            self.hub.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
            self.send_reply({})
        elif match := _API_ROUTE.fullmatch(path) or _FILE_ROUTE.fullmatch(path):
            self.repo_type, self.repo_id = match["type"] or "model", match["id"]
            if repo := self.hub.repos.get((self.repo_type, self.repo_id)):
                action = getattr(self, f"handle_{match['verb'] or 'revision'}".replace("-", "_"), None)
                action(repo, match["path"] or "") if action else self.send_not_found("RouteNotFound")
            else:
                self.send_not_found("RepoNotFound")
        else:
            self.send_not_found("RouteNotFound")

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def create_repo(self, request: dict[str, Any]) -> None:
        self.repo_type = request.get("type", "model")
        self.repo_id = f"{request['organization'] or USER}/{request['name']}"
        new_repo = Repo(private=request.get("visibility") == "private")
        repo = self.hub.repos.setdefault((self.repo_type, self.repo_id), new_repo)
        self.send_reply({"url": self.get_repo_url()}, 200 if repo is new_repo else 409)

    def handle_preupload(self, repo: Repo, path: str) -> None:
        files = json.loads(self.body)["files"]
        for file in files:
            file.update(
                uploadMode="lfs" if file["path"].endswith(LFS_SUFFIXES) else "regular", shouldIgnore=False
            )
        self.send_reply({"files": files})

    def handle_commit(self, repo: Repo, path: str) -> None:
        for line in map(json.loads, self.body.splitlines()):
            operation, value = line["key"], line["value"]
            if operation == "file":
                repo.files[value["path"]] = base64.b64decode(value["content"])
            elif operation == "lfsFile":
                repo.files[value["path"]] = self.hub.blobs[value["oid"]]
            elif operation == "deletedFile":
                del repo.files[value["path"]]
            elif operation == "deletedFolder":
                for name in [name for name in repo.files if name.startswith(value["path"].rstrip("/") + "/")]:
                    del repo.files[name]
        self.send_reply({"commitOid": repo.sha, "commitUrl": f"{self.get_repo_url()}/commit/{repo.sha}"})

    def handle_branch(self, repo: Repo, path: str) -> None:
        self.send_reply({})

    def handle_revision(self, repo: Repo, path: str) -> None:
        siblings = [{"rfilename": name} for name in repo.files]
        self.send_reply({"id": self.repo_id, "sha": repo.sha, "private": repo.private, "siblings": siblings})

    def handle_tree(self, repo: Repo, path: str) -> None:
        prefix = f"{path}/" if path else ""
        recursive = self.query.get("recursive", [""])[0].lower() in ("true", "1")
        entries = [
            entry
            for name, entry in _list_entries(repo).items()
            if name.startswith(prefix) and (recursive or "/" not in name.removeprefix(prefix))
        ]
        self.send_reply(entries) if entries or not path else self.send_not_found("EntryNotFound")

    def handle_paths_info(self, repo: Repo, path: str) -> None:
        requested_paths = parse_qs(self.body.decode()).get("paths", [])
        self.send_reply([entry for name, entry in _list_entries(repo).items() if name in requested_paths])

    def handle_resolve(self, repo: Repo, path: str) -> None:
        if (data := repo.files.get(path)) is None:
            return self.send_not_found("EntryNotFound")
        headers = {"ETag": f'"{_compute_blob_id(data)}"', "X-Repo-Commit": repo.sha}
        if range_match := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return self.send_reply(
                data[int(range_match[1]) : int(range_match[2] or len(data)) + 1], 206, headers
            )
        return self.send_reply(data, 200, headers)

    def get_repo_url(self) -> str:
        prefix = "" if self.repo_type == "model" else f"{self.repo_type}s/"
        return f"{self.hub.url}/{prefix}{self.repo_id}"

    def send_not_found(self, code: str) -> None:
        self.send_reply({"error": code}, 404, {"X-Error-Code": code})

    def send_reply(self, content: object, status: int = 200, headers: dict[str, str] | None = None) -> None:
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(data)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            is_truncated = self.hub.cuts_weights_short and self.path.endswith(LFS_SUFFIXES)
            self.wfile.write(data[:100] if is_truncated else data)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _list_entries(repo: Repo) -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {}
    for name, data in sorted(repo.files.items()):
        for slash in re.finditer("/", name):
            directory = name[: slash.start()]
            entries[directory] = {
                "type": "directory",
                "path": directory,
                "oid": _compute_blob_id(directory.encode()),
            }
        entries[name] = {"type": "file", "path": name, "size": len(data), "oid": _compute_blob_id(data)}
    return entries
