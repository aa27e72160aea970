"""What may be written and removed, whichever database holds the tables."""

import contextlib
import os
import uuid
from dataclasses import dataclass

from rlconsole.cleanup.registry import model as rows
from rlconsole.cleanup.registry.model import Model
from rlconsole.cleanup.registry.referrers import describe, find_referrers, owner_name
from rlconsole.cleanup.registry.tables import NotDeleted, Row, Tables, Taken
from rlconsole.errors import Refused
from rlconsole.text import visible

_NAMESPACE = uuid.UUID("7d1c6f0e-52b4-4c0b-9a57-3e8f1b6a2d94")
_HIDDEN = "row-level security may hide rows from this key, which is not known to have the service role"
_RIGHTS = "Set SUPABASE_SERVICE_ROLE_KEY if this is Supabase, or ask the registry's keeper."


@dataclass(frozen=True)
class Duplicate:
    """A row that the trainer itself registered for the same run."""

    id: str
    name: str
    owner: str | None
    referrers: tuple[str, ...]
    blocked: str
    """Why it may not be removed, or nothing if it may."""


def _ids(*words: str) -> list[str]:
    """Names are not unique and there are no transactions, so two writers of one row are made to collide on its id.

    The later ids serve when the first row has since been renamed or given away.
    """
    return [str(uuid.uuid5(_NAMESPACE, ascii((*words, attempt)))) for attempt in range(5)]


class Registry:
    """The team's list of models, with the rules for adding and removing a row."""

    def __init__(self, tables: Tables, owners: tuple[str, ...]) -> None:
        self._tables = tables
        self._owners = owners

    @property
    def where(self) -> str:
        return self._tables.where

    def check(self) -> None:
        """Raises if registering is bound to fail. Changes nothing."""
        self._tables.check()

    def duplicates(self, name: str) -> list[Duplicate]:
        return [self._judge(row) for row in self._named("models", name)]

    def remove(self, duplicate_id: str) -> str:
        """Why the row is still there, or nothing if it is gone."""
        row = self._row("models", duplicate_id)
        if row is None:
            return "" if self._tables.sees_every_row() else _HIDDEN
        if blocked := self._judge(row).blocked:
            return blocked
        try:
            self._tables.delete("models", duplicate_id)
        except NotDeleted as reason:
            return str(reason)
        return "the registry did not let this key delete it" if self._row("models", duplicate_id) else ""

    def register(self, model: Model) -> str:
        """The id of the model's row. Each write stands alone, so a second call finishes what a first one began."""
        if model.base_model in ("", model.repo):
            raise Refused(model.repo, "needs a base model other than itself", "Name it with --base-model.")
        row_id = self._write(model)
        if problem := self.problem(row_id, model):
            raise Refused(self.where, f"did not take the write: {problem}", _RIGHTS)
        return row_id

    def problem(self, row_id: str, model: Model) -> str:
        """What is wrong with the row as it is now, or nothing."""
        row = self._row("models", row_id)
        if row is None:
            return f"there is no row {row_id}"
        found = row | {
            "dataset_names": row["dataset_names"] or None,
            "the base model": self._name("models", row["base_model_id"]),
            "the dataset": self._name("datasets", row["dataset_id"]),
            "the agent": self._name("agents", row["agent_id"]),
        }
        wanted = rows.facts(model) | {
            "the base model": model.base_model,
            "the dataset": model.dataset_names[0] if len(model.dataset_names) == 1 else None,
            "the agent": model.agent_name,
        }
        return "; ".join(
            f"{key} is {_shown(found[key])}, not {_shown(value)}"
            for key, value in wanted.items()
            if not (rows.same_time(found[key], value) if key in rows.TIMES else found[key] == value)
        )

    def _row(self, table: str, row_id: str | None) -> Row | None:
        return next(iter(self._tables.select(table, "id", row_id)), None) if row_id else None

    def _name(self, table: str, row_id: str | None) -> str | None:
        row = self._row(table, row_id)
        return row["name"] if row else None

    def _named(self, table: str, name: str, *likely_ids: str) -> list[Row]:
        """Originals before their duplicates, then the oldest first."""
        found = self._tables.select(table, "name", name)
        # A server may trim or unquote the name that it looks for, which must not lead to a second row.
        if likely_ids and not any(row["name"] == name for row in found):
            found = self._tables.select(table, "id", *likely_ids)
        found = [row for row in found if row["name"] == name]
        return sorted(found, key=lambda row: (bool(row.get("duplicate_of")), str(row.get("creation_time")), row["id"]))

    def _judge(self, row: Row) -> Duplicate:
        owner = row["created_by"]
        referrers = find_referrers(self._tables, row["id"])
        lines = describe(referrers)
        if (owner or "") not in self._owners:
            blocked = f"it belongs to {owner_name(owner)}, who is not among publish.registry.owners"
        elif rows.MARK.items() <= rows.parameters(row).items():
            # A job can be named like the model that an earlier job published.
            blocked = "it is the row of a published model, not the trainer's"
        elif any(not user or user not in self._owners for _, user in referrers):
            blocked = f"someone else's rows refer to it ({'; '.join(lines)})"
        elif referrers:
            # The database is not asked to refuse, because with ON DELETE CASCADE it would take them along.
            blocked = f"your own rows refer to it ({'; '.join(lines)})"
        else:
            blocked = "" if self._tables.sees_every_row() else _HIDDEN
        return Duplicate(row["id"], row["name"], owner, lines, blocked)

    def _find_or_add(self, table: str, name: str, new: Row) -> str:
        ids = _ids(table, name)
        for row_id in ids:
            if found := self._named(table, name, *ids):
                return str(found[0]["id"])
            with contextlib.suppress(Taken):
                self._tables.insert(table, new | {"id": row_id, "name": name})
                return row_id
        raise self._in_the_way(table, name)

    def _references(self, model: Model, creator: str) -> Row:
        agent = self._find_or_add("agents", model.agent_name, {"updated_at": rows.stamp()})
        base = self._find_or_add("models", model.base_model, rows.new_base_model(model.base_model, creator, agent))
        data = [self._find_or_add("datasets", name, rows.new_dataset(name, creator)) for name in model.dataset_names]
        return {"agent_id": agent, "base_model_id": base, "dataset_id": data[0] if len(data) == 1 else None}

    def _write(self, model: Model) -> str:
        me = next(filter(None, self._owners), "")
        creator = me or model.repo.partition("/")[0]
        # A whole team shares the Hub organisation, so without an owner name only the id shows whose row it is.
        own_ids = _ids("published", model.repo, me or str(os.getuid()))
        for row_id in own_ids:
            named = self._named("models", model.repo, *own_ids)
            own = [
                row
                for row in named
                if (row["created_by"] and row["created_by"] in self._owners)
                or (row["created_by"] == creator and row["id"] in own_ids)
            ]
            for row in own or named:
                if not self.problem(row["id"], model):
                    return str(row["id"])
            values = rows.facts(model) | self._references(model, creator)
            if own:
                merged = rows.parameters(own[0]) | rows.training_parameters(model)
                changes = values | {"training_parameters": merged, "updated_at": rows.stamp()}
                self._tables.update("models", own[0]["id"], changes)
                return str(own[0]["id"])
            with contextlib.suppress(Taken):
                self._tables.insert("models", rows.new_model(model, creator) | values | {"id": row_id})
                return row_id
        raise self._in_the_way("models", model.repo)

    def _in_the_way(self, table: str, name: str) -> Refused:
        return Refused(self.where, f"a row of {table} that is not yours is in the way of {_shown(name)}", _RIGHTS)


def _shown(value: object) -> str:
    return "empty" if value in (None, "") else f"'{visible(str(value)[:200])}'"
