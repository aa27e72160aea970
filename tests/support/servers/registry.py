"""Both kinds of registry, with a way to their rows that does not pass through rlconsole.

All tests share the lab's database, so each takes its names from `unique`.
"""

import contextlib
import json
import os
import sqlite3
import time
import uuid
from pathlib import Path

import httpx
import jwt

from rlconsole.cleanup.registry.sqlite import SCHEMA
from rlconsole.config.parts.publish import RegistrySettings
from tests.support import unavailable

VARIABLES = ("SUPABASE_URL", "SUPABASE_SERVICE_ROLE_KEY", "SUPABASE_ANON_KEY", "DC_AGENT_SECRET_ENV")


def unique(stem):
    return f"{stem}-{uuid.uuid4().hex[:10]}"


class Rows:
    """`add_*` fill in the required columns and return the new row's id."""

    def add(self, table, **row):
        row = {"id": str(uuid.uuid4())} | row
        self.insert(table, row)
        return row["id"]

    def add_model(self, name, owner, **more):
        row = {
            "name": name,
            "created_by": owner,
            "creation_location": "cluster",
            "weights_location": f"https://hub.example/{name}",
            "training_start": "2026-01-01T00:00:00+00:00",
            "training_parameters": {"trainer": {}, "generator": {}, "algorithm": {}},
            "agent_id": self.add("agents", name=unique("agent")),
        }
        return self.add("models", **row | more)

    def add_job(self, model_id, username):
        return self.add_jobs(model_id, [username])[0]

    def add_jobs(self, model_id, usernames):
        same = {"job_name": "eval", "model_id": model_id, "n_trials": 1, "n_rep_eval": 1, "config": {}}
        same |= {"agent_id": self.add("agents", name=unique("agent")), "benchmark_id": str(uuid.uuid4())}
        jobs = [same | {"id": str(uuid.uuid4()), "username": name, "job_status": "Finished"} for name in usernames]
        self.insert("sandbox_jobs", *jobs)
        return [job["id"] for job in jobs]

    def add_usage(self, model_id, username, count=1):
        """Trials that used the model, in a job about another one. With no username they have no job."""
        job = username and self.add_job(self.add_model(unique("org/other"), username), username)
        ids = [str(uuid.uuid4()) for _ in range(count)]
        trial = {"trial_name": "trial", "trial_uri": "file:///trial", "job_id": job, "task_checksum": "0", "config": {}}
        self.insert("sandbox_trials", *(trial | {"id": one} for one in ids))
        usage = {"model_id": model_id, "model_provider": "vllm"}
        self.insert("sandbox_trial_model_usage", *(usage | {"trial_id": one} for one in ids))


class SqliteRegistry(Rows):
    def __init__(self, path):
        self.path = Path(path)

    def config(self, *owners):
        """The value of `publish.registry`."""
        return {"kind": "sqlite", "path": str(self.path), "owners": list(owners)}

    def settings(self, *owners):
        return RegistrySettings("sqlite", str(self.path), owners)

    def environment(self):
        return {}

    def create(self, schema=None):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.connect() as database:
            database.executescript(f"begin; {schema or SCHEMA.read_text()}; commit")

    @contextlib.contextmanager
    def connect(self):
        with contextlib.closing(sqlite3.connect(self.path)) as database, database:
            database.row_factory = sqlite3.Row
            yield database

    def _is_blank(self):
        return not self.path.exists() or not self.path.stat().st_size

    def rows(self, table, **equal):
        if self._is_blank():
            return []
        where = " and ".join(["true", *(f"{column} = :{column}" for column in equal)])
        with self.connect() as database:
            found = database.execute(f"select * from {table} where {where}", equal).fetchall()
        return [
            {key: json.loads(value) if key.endswith("_parameters") else value for key, value in dict(row).items()}
            for row in found
        ]

    def insert(self, table, *rows):
        if self._is_blank():
            self.create()
        values = [[json.dumps(value) if isinstance(value, dict) else value for value in row.values()] for row in rows]
        with self.connect() as database:
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(f"insert into {table} ({', '.join(rows[0])}) values ({marks})", values)

    def update(self, table, row_id, **changes):
        with self.connect() as database:
            for column, value in changes.items():
                database.execute(f"update {table} set {column} = ? where id = ?", [value, row_id])

    def delete(self, table, row_id):
        with self.connect() as database:
            database.execute(f"delete from {table} where id = ?", [row_id])


class LabRegistry(Rows):
    """The one that `.ci/registry-lab` starts."""

    def __init__(self):
        folder = os.environ.get("RLCONSOLE_REGISTRY_LAB")
        if not folder or not Path(folder, "lab.json").exists():
            unavailable("no registry lab: run '.ci/registry-lab up DIR' and set RLCONSOLE_REGISTRY_LAB")
        lab = json.loads(Path(folder, "lab.json").read_text())
        self.url, self._secret = lab["url"], lab["secret"]
        self.service_key, self.anon_key = self.key(role="service_role"), self.key(role="anon")

    def key(self, **claims):
        return jwt.encode({"exp": int(time.time()) + 86400} | claims, self._secret)

    def user_key(self, username):
        return self.key(role="authenticated", username=username)

    def config(self, *owners):
        return {"kind": "supabase", "owners": list(owners)}

    def settings(self, *owners):
        return RegistrySettings("supabase", "", owners)

    def environment(self, key=None):
        """Sets every variable, so that none of a developer's own is left. `key=""` leaves only the anonymous key."""
        values = (self.url, self.service_key if key is None else key, self.anon_key, "")
        return dict(zip(VARIABLES, values, strict=True)) | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    def _request(self, method, table, equal, body=None):
        reply = httpx.request(
            method,
            f"{self.url}/rest/v1/{table}",
            params={column: f"eq.{value}" for column, value in equal.items()},
            headers={"apikey": self.service_key, "Authorization": f"Bearer {self.service_key}"},
            json=body,
            timeout=60,
            trust_env=False,
            verify=False,  # Plain HTTP, and loading certificates would take longer than the request.
        )
        assert reply.is_success, reply.text
        return reply

    def rows(self, table, **equal):
        """At most 1,000."""
        return self._request("GET", table, equal).json()

    def insert(self, table, *rows):
        self._request("POST", table, {}, rows)

    def update(self, table, row_id, **changes):
        self._request("PATCH", table, {"id": row_id}, changes)

    def delete(self, table, row_id):
        self._request("DELETE", table, {"id": row_id})
