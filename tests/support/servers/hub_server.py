"""A Hub on loopback, with the routes that the real client uses, and faults on demand."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_" + "LoopbackOnly" * 3
PART = 1 << 20


@dataclass
class Stored:
    private: bool = False
    files: dict = field(default_factory=dict)
    commits: list = field(default_factory=list)


def _is_large(path):
    return path.endswith((".safetensors", ".parquet", ".png"))


def _sibling(name, data):
    about = {"rfilename": name, "size": len(data), "blobId": hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()}
    large = {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
    return about | {"lfs": large} if _is_large(name) else about


class HubServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.objects, self.parts, self.requests = {}, {}, {}, []
        self.role, self._faults = "write", []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def environment(self):
        return {"HF_ENDPOINT": self.url, "HF_TOKEN": TOKEN}

    def files(self, name, kind="model"):
        return self.repos[kind, name].files

    def fault(self, request, effect, times=1, after=0):
        """`effect` is a status to answer with, or something to call before the request is served."""
        self._faults.append({"request": request, "effect": effect, "times": times, "after": after})

    def mend(self):
        self._faults.clear()

    def count(self, request):
        return sum(bool(re.match(request, one)) for one in self.requests)

    def status_for(self, line):
        self.requests.append(line)
        for fault in (one for one in self._faults if re.match(one["request"], line)):
            fault["after"] -= 1
            if -fault["times"] <= fault["after"] < 0:
                return fault["effect"]() if callable(fault["effect"]) else fault["effect"]
        return None

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def _serve(self):
        self.body = self.rfile.read(length := int(self.headers.get("Content-Length") or 0))
        line = f"{self.command} {self.path.partition('?')[0]}"
        if len(self.body) < length:
            return
        if status := self.server.status_for(line):
            reply = status, {"error": "a planned fault"}, {"Retry-After": "0"}
        elif "/store/" not in line and self.headers.get("Authorization") != f"Bearer {TOKEN}":
            reply = 401, {"error": "Invalid credentials"}, {}
        else:
            work, found = next((work, found) for route, work in ROUTES if (found := re.fullmatch(route, line)))
            try:
                reply = work(self, *found.groups())
            except KeyError:
                reply = 404, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"}
        status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_GET = do_POST = do_PUT = do_DELETE = _serve

    @property
    def json(self):
        return json.loads(self.body)

    def whoami(self):
        return {"name": "user-a", "orgs": [], "auth": {"accessToken": {"role": self.server.role}}}

    def _key(self):
        return self.json.get("type") or "model", f"{self.json['organization']}/{self.json['name']}"

    def create(self):
        key, existed = self._key(), self._key() in self.server.repos
        self.server.repos.setdefault(key, Stored(self.json.get("visibility") == "private"))
        return 409 if existed else 200, {"url": f"{self.server.url}/{'datasets/' * (key[0] != 'model')}{key[1]}"}, {}

    def delete(self):
        return bool(self.server.repos.pop(self._key()))

    def info(self, kind, name):
        repo = self.server.repos[kind, name]
        siblings = [_sibling(*item) for item in repo.files.items()]
        return {"id": name, "sha": "0" * 40, "private": repo.private, "siblings": siblings}

    def preupload(self, kind, name):
        modes = ((one["path"], "lfs" if _is_large(one["path"]) else "regular") for one in self.json["files"])
        assert self.server.repos[kind, name]
        return {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes]}

    def batch(self):
        objects = self.json["objects"]
        for one in (one for one in objects if one["oid"] not in self.server.objects):
            url, parts = f"{self.server.url}/store/{one['oid']}", range(1, -(-one["size"] // PART) + 1)
            header = {"chunk_size": str(PART), **{str(part): f"{url}/{part}" for part in parts}}
            one["actions"] = {"upload": {"href": url, "header": header if len(parts) > 1 else {}}}
        return {"objects": objects}

    def put(self, oid, part):
        self.server.parts[oid, int(part or 1)] = self.body
        return (200, {}, {"ETag": part}) if part else self.complete(oid)

    def complete(self, oid):
        data = b"".join(self.server.parts.pop(key) for key in sorted(self.server.parts) if key[0] == oid)
        if hashlib.sha256(data).hexdigest() != oid:
            return 400, {"error": "the hash differs"}, {}
        self.server.objects[oid] = data
        return {}

    def commit(self, kind, name):
        repo, lines = self.server.repos[kind, name], list(map(json.loads, self.body.splitlines()))
        for line in lines[1:]:
            value = line["value"]
            if line["key"] == "file":
                repo.files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                repo.files[value["path"]] = self.server.objects[value["oid"]]
            else:
                del repo.files[value["path"]]
        repo.commits.append(len(lines) - 1)
        return {"commitOid": "0" * 40, "commitUrl": f"{self.server.url}/{name}/commit/{'0' * 40}"}

    def download(self, dataset, name, path):
        data = self.server.files(name, "dataset" if dataset else "model").get(path)
        if data is None:
            return self.no_entry()
        if "Range" not in self.headers:
            return 200, data, {"ETag": f'"{hashlib.sha256(data).hexdigest()}"', "X-Repo-Commit": "0" * 40}
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        return 206, data[first : last + 1], {}

    def no_entry(self):
        return 404, {"error": "Entry not found"}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": "0" * 40}


_REPO = r"/api/(model|dataset)s/([^/]+/[^/]+)"
ROUTES = (
    ("GET /api/whoami-v2", Handler.whoami),
    ("POST /api/repos/create", Handler.create),
    ("DELETE /api/repos/delete", Handler.delete),
    ("POST /api/validate-yaml", lambda _: {}),
    (f"GET {_REPO}(?:/revision/main)?", Handler.info),
    (f"POST {_REPO}/preupload/main", Handler.preupload),
    (f"POST {_REPO}/commit/main", Handler.commit),
    (r"POST /.*\.git/info/lfs/objects/batch", Handler.batch),
    (r"PUT /store/(\w+)(?:/(\d+))?", Handler.put),
    (r"POST /store/(\w+)", Handler.complete),
    ("(?:GET|HEAD) /(datasets/)?([^/]+/[^/]+)/resolve/(?:main|0+)/(.+)", Handler.download),
    ("GET /api/models/.*/tree/.*/additional_chat_templates", Handler.no_entry),
    (".*", lambda _: (404, {}, {})),
)
