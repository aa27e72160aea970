"""The tables in Supabase, through its own client."""

import contextlib
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any

import httpx
from postgrest import APIError
from supabase import ClientOptions, create_client

from rlconsole.cleanup.registry.keys import SECRET_PREFIX, SERVICE, URL, Keys, find_keys
from rlconsole.cleanup.registry.tables import COLUMNS, NotDeleted, Row, Taken
from rlconsole.errors import Refused, Unreachable, UserError
from rlconsole.secrets import mask
from rlconsole.text import visible

TIMEOUT_SECONDS = 30.0
PAGE = 1000
_NO_SUCH = ("PGRST204", "PGRST205", "42P01", "42703")
_LATER = "Check the network and any proxy, then run the command again."


class _Rejected(Refused):
    code = ""


class _LastStatus:
    """The client's errors drop the HTTP status, so a hook of the session notes it here."""

    code = 0

    def note(self, response: httpx.Response) -> None:
        self.code = response.status_code


class SupabaseTables:
    """The registry's tables in a Supabase project."""

    def __init__(self) -> None:
        self._status = _LastStatus()

    @cached_property
    def _keys(self) -> Keys:
        return find_keys()

    @property
    def where(self) -> str:
        try:
            return self._keys.url
        except Refused:
            return "Supabase"

    def check(self) -> None:
        if self._keys.role == "anon":
            raise Refused(self.where, "the key is the anonymous one, which is not for writing", f"Set {SERVICE}.")
        for table in COLUMNS:
            self._touch(table)

    def sees_every_row(self) -> bool:
        if self._keys.key.startswith(SECRET_PREFIX):
            return self._knows_secret_key
        return self._keys.role == "service_role"

    @cached_property
    def _knows_secret_key(self) -> bool:
        """A server that takes this key, and turns down one that only looks like it, has given it the service role."""
        self._touch("models")
        control = SupabaseTables()
        control._keys = Keys(self._keys.url, f"{SECRET_PREFIX}rlconsole_expects_a_refusal")
        with contextlib.suppress(Refused):
            control._touch("models")
        return control._status.code == 401

    def _touch(self, table: str) -> None:
        self._page(table, COLUMNS[table][0], ("00000000-0000-0000-0000-000000000000",), 0)

    def select(self, table: str, column: str, *values: str) -> list[Row]:
        rows: list[Row] = []
        while True:
            # The server cuts a reply short without saying so, at a length of its own choice.
            page, total = self._page(table, column, values, len(rows))
            rows += page
            if len(rows) >= total:
                return rows
            if not page:
                raise Unreachable(self.where, f"sent {len(rows)} of {total} rows of {table}", _LATER)

    def insert(self, table: str, row: Row) -> None:
        try:
            self._send(table, lambda query: query.insert(row))
        except _Rejected as error:
            if error.code == "23505":
                raise Taken from None
            raise

    def update(self, table: str, row_id: str, changes: Row) -> None:
        self._send(table, lambda query: query.update(changes).eq("id", row_id))

    def delete(self, table: str, row_id: str) -> None:
        try:
            self._send(table, lambda query: query.delete().eq("id", row_id))
        except _Rejected as error:
            referred = error.code in ("23503", "23001")
            raise NotDeleted(
                f"another row still refers to it: the registry {error.cause}" if referred else error.cause
            ) from None

    def _page(self, table: str, column: str, values: tuple[str, ...], start: int) -> tuple[list[Row], int]:
        def build(query: Any) -> Any:
            query = query.select(*COLUMNS[table], count="exact")
            # All that follows `eq.` is the value, so nothing in a name can act as syntax.
            query = query.eq(column, values[0]) if len(values) == 1 else query.in_(column, values)
            for key in ["id"] if "id" in COLUMNS[table] else COLUMNS[table]:
                query = query.order(key)
            return query.range(start, start + PAGE - 1)

        reply = self._send(table, build)
        whole = all(isinstance(row, dict) and row.keys() >= set(COLUMNS[table]) for row in reply.data)
        if reply.count is None or not whole:
            raise Unreachable(self.where, "did not answer as a registry does", f"Check {URL} and any proxy.")
        return reply.data, reply.count

    @cached_property
    def _client(self) -> Any:
        # The client's own session would follow a redirect, key and all.
        session = httpx.Client(timeout=TIMEOUT_SECONDS, event_hooks={"response": [self._status.note]})
        weakref.finalize(self, session.close)
        options = ClientOptions(httpx_client=session, auto_refresh_token=False, persist_session=False)
        return create_client(self._keys.url, self._keys.key, options)

    def _send(self, table: str, build: Callable[[Any], Any]) -> Any:
        url = self._keys.url
        self._status.code = 0
        try:
            return build(self._client.table(table)).execute()
        except APIError as error:
            raise self._failure(table, str(error.code or ""), self._safe(error.message or "no reason given")) from None
        except UnicodeError:
            raise Refused(url, "cannot be sent a name that is not valid text", "Check the names given.") from None
        except Exception as error:  # httpx, its SOCKS library and the reply's parser share no base class.
            raise Unreachable(url, f"did not answer ({self._safe(str(error) or repr(error))})", _LATER) from None

    def _failure(self, table: str, code: str, message: str) -> UserError:
        status = self._status.code
        cause = f"answered {status} for {table} ({message})"
        if code in _NO_SUCH or status == 404:
            fix = f"Check that {URL} names the project with the registry's tables."
        elif code == "42501" or status in (401, 403):
            fix = f"Set {SERVICE} to a current key of this project that may write."
        elif code.startswith(("22", "23")) or status in (400, 409):
            fix = "Check the names given, and the tables."
        else:
            return Unreachable(self.where, cause, _LATER)
        error = _Rejected(self.where, cause, fix)
        error.code = code
        return error

    def _safe(self, text: str) -> str:
        return visible(mask(text.replace(self._keys.key, "[key]"))[:300])
