"""A Hub and its content network on loopback, each on a port of its own."""

import hashlib
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

PAGE = 2
WEIGHTS = (".safetensors", ".gguf")


def oids(content: bytes, in_lfs: bool) -> dict[str, object]:
    """As the Hub lists them. Of a file in LFS, git holds only a pointer."""
    if not in_lfs:
        return {"oid": hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()}
    digest = hashlib.sha256(content).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n"
    return oids(pointer.encode(), False) | {"lfs": {"oid": digest, "size": len(content)}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        hub = self.server.hub
        hub.requests.append((self.server.role, self.path, dict(self.headers)))
        status, headers, body = hub.intercept(self.path) or hub.answer(self.server.role, self.path, self.headers)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.close_connection = "Content-Length" in headers
        self.end_headers()
        if not hub.drips(self.path):
            self.wfile.write(body)
            return
        for start in range(0, len(body), 3):
            self.wfile.write(body[start : start + 3])
            time.sleep(0.5)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that hangs up before the weights is behaving well."""


class MockHub:
    """Serves org/tiny. `intercept` may answer a request in its place, with (status, headers, body)."""

    def __init__(self, case):
        self.commits, self.branches, self.requests = {}, {}, []
        self.intercept, self.honours_ranges = lambda path: None, True
        self.in_lfs, self.drips = WEIGHTS, lambda path: False
        self.url, self.cdn = (self.serve(case, role) for role in ("hub", "cdn"))
        case.env |= {"HF_ENDPOINT": self.url + "/", "HF_HUB_OFFLINE": None}

    def serve(self, case, role):
        server = Server(("127.0.0.1", 0), Handler)
        server.hub, server.role = self, role
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        case.addCleanup(server.server_close)
        case.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def publish(self, folder, branch="main"):
        commit = hashlib.sha1(str(folder).encode()).hexdigest()
        self.commits[commit], self.branches[branch] = folder, commit
        return commit

    def answer(self, role, target, headers):
        url = urlsplit(target)
        if role == "cdn":
            commit, name = unquote(url.path[1:]).split("/", 1)
            return self.content(self.commits[commit] / name, headers.get("Range"))
        if "org/renamed" in target:
            return 307, {"Location": target.replace("org/renamed", "org/tiny")}, b"moved"
        if found := re.fullmatch(r"/api/models/org/tiny/revision/([^/]+)", url.path):
            commit = self.branches.get(unquote(found[1]), found[1])
            known = commit in self.commits
            return (
                (200, {}, json.dumps({"sha": commit}).encode())
                if known
                else (404, {"X-Error-Code": "RevisionNotFound"}, b"")
            )
        if found := re.fullmatch(r"/api/models/org/tiny/tree/([0-9a-f]{40})", url.path):
            return self.page(url.path, self.commits[found[1]], int(parse_qs(url.query).get("cursor", [0])[0]))
        if found := re.fullmatch(r"/org/tiny/resolve/([0-9a-f]{40})/(.+)", url.path):
            if found[2].endswith(self.in_lfs):
                return 302, {"Location": f"{self.cdn}/{found[1]}/{found[2]}?signature=secret"}, b"found"
            return self.content(self.commits[found[1]] / found[2], headers.get("Range"))
        return 401, {}, b""

    def page(self, path, folder, start):
        files = sorted(file for file in folder.rglob("*") if file.is_file())
        entries = [{"type": "directory", "path": f"folder{start}"}]
        for file in files[start : start + PAGE]:
            ids = self.oids_of(file)
            entries.append({"type": "file", "path": str(file.relative_to(folder)), "size": file.stat().st_size} | ids)
        # As a mirror does, the link names another host than the one that was asked.
        link = f'<{self.cdn}/auth>; rel="xet-auth", <{self.cdn}{path}?recursive=true&cursor={start + PAGE}>; rel="next"'
        return 200, {"Link": link} if start + PAGE < len(files) else {}, json.dumps(entries).encode()

    def oids_of(self, file):
        return oids(file.read_bytes(), file.name.endswith(self.in_lfs))

    def content(self, file, wanted):
        if not wanted or not self.honours_ranges:
            return 200, {}, file.read_bytes()
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        with file.open("rb") as opened:
            opened.seek(first)
            part = opened.read(last + 1 - first)
        return 206, {"Content-Range": f"bytes {first}-{last}/{file.stat().st_size}"}, part
