"""A Hub on loopback for sparse checkpoints, which the tests' own would read whole."""

import hashlib
import json
import re
import threading
from urllib.parse import urlsplit

import mock_hub

COMMIT = "1" * 40


class Handler(mock_hub.Handler):
    def do_HEAD(self):
        status, headers, body = self.server.hub.answer(self.server.role, self.path, self.headers)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()


class Hub:
    """Serves each folder under `root` as org/NAME. `parameters` has each one's count."""

    def __init__(self, root, parameters):
        self.root, self.parameters, self.requests, self.intercept = root, parameters, [], lambda path: None
        self.drips = lambda path: False
        server = mock_hub.Server(("127.0.0.1", 0), Handler)
        server.hub, server.role = self, "hub"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{server.server_port}"

    def answer(self, _role, target, headers):
        path = urlsplit(target).path
        if found := re.fullmatch(r"/api/models/org/([^/]+)(/tree/.+)?(/revision/.+)?", path):
            sizes = {file.name: file.stat().st_size for file in (self.root / found[1]).iterdir()}
            reply = self.tree(sizes) if found[2] else self.about(found[1], sizes)
            return 200, {}, json.dumps(reply).encode()
        if found := re.fullmatch(r"/org/([^/]+)/resolve/[^/]+/([^/]+)", path):
            return self.content(self.root / found[1] / found[2], headers.get("Range"))
        return 404, {}, b""

    def about(self, name, sizes):
        siblings = [{"rfilename": file, "size": size} for file, size in sizes.items()]
        counts = {"parameters": {}, "total": self.parameters[name]}
        return {"id": f"org/{name}", "sha": COMMIT, "siblings": siblings, "safetensors": counts}

    def tree(self, sizes):
        return [
            {"type": "file", "path": name, "size": size}
            | ({"lfs": {"oid": hashlib.sha256(name.encode()).hexdigest()}} if name.endswith(".safetensors") else {})
            for name, size in sizes.items()
        ]

    def content(self, file, wanted):
        if not wanted:
            body = file.read_bytes()
            return 200, {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha1(body).hexdigest()}"'}, body
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        with file.open("rb") as opened:
            opened.seek(first)
            body = opened.read(last - first + 1)
        return 206, {"Content-Range": f"bytes {first}-{first + len(body) - 1}/{file.stat().st_size}"}, body
