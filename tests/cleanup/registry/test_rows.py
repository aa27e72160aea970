"""What holds for the rows of either registry."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime

import pytest

from rlconsole.cleanup.registry import open_registry
from rlconsole.cleanup.registry.sqlite import SqliteTables
from rlconsole.cleanup.registry.supabase import SupabaseTables
from rlconsole.config.parts.publish import RegistrySettings
from rlconsole.errors import Refused
from tests.support.servers.registry import SqliteRegistry, unique
from tests.support.servers.registry_rows import ME, OTHER, mine

REFER = {
    "sandbox_jobs": lambda store, row, owner: store.add_job(row, owner),
    "sandbox_trial_model_usage": lambda store, row, owner: store.add_usage(row, owner),
    "models.base_model_id": lambda store, row, owner: store.add_model(unique("org/m"), owner, base_model_id=row),
    "models.duplicate_of": lambda store, row, owner: store.add_model(unique("org/m"), owner, duplicate_of=row),
}


@pytest.fixture(params=["file", "lab"])
def store(request):
    return request.getfixturevalue(request.param)


def test_no_registry_is_none():
    assert open_registry(RegistrySettings()) is None


def test_the_row_says_what_was_trained(store, model):
    mine(store).check()
    row_id = mine(store).register(model)
    [row], [base] = store.rows("models", name=model.repo), store.rows("models", name=model.base_model)
    [dataset] = store.rows("datasets", name=model.datasets[0])
    [agent] = store.rows("agents", name=model.datasets[0].split("/")[1])
    wanted = {"id": row_id, "training_type": "RL", "created_by": ME, "weights_location": model.url, "model_size_B": 8}
    wanted |= {"base_model_id": base["id"], "dataset_id": dataset["id"], "dataset_names": None, "agent_id": agent["id"]}
    wanted |= {"wandb_link": model.wandb_url, "traces_location_s3": model.traces_url}
    assert {key: row[key] for key in wanted} == wanted
    times = [datetime.fromisoformat(row[key]).timestamp() for key in ("training_start", "training_end")]
    assert times == [model.started, model.ended]
    assert base["training_parameters"]["base_model"] and base["training_start"].startswith("1970")


def test_a_changed_model_updates_its_row_and_erases_nothing_known(store, model):
    first = mine(store).register(model)
    names = (*model.datasets, unique("data/set"))
    assert mine(store).register(replace(model, datasets=names, started=None, wandb_url="")) == first
    [row] = store.rows("models", name=model.repo)
    assert (row["dataset_id"], row["dataset_names"], row["wandb_link"]) == (None, ",".join(names), model.wandb_url)
    assert store.rows("datasets", name=names[1])


def test_a_run_of_which_little_is_known_registers_once_without_owners(store, model):
    bare = replace(model, datasets=(), started=None, ended=None, wandb_url="", traces_url="", size_b=None)
    registry = open_registry(store.settings())
    assert registry.register(bare) == registry.register(model)
    assert [row["created_by"] for row in store.rows("models", name=model.repo)] == ["org"]


def test_existing_rows_are_used_and_never_changed(store, model):
    agent = store.add("agents", name=(agent_name := unique("agent")), description="kept")
    base, theirs = store.add_model(model.base_model, OTHER), store.add_model(model.repo, OTHER)
    rows = [("agents", agent), ("models", base), ("models", theirs)]
    before = [store.rows(table, id=one) for table, one in rows]
    [row] = store.rows("models", id=mine(store).register(replace(model, agent=agent_name)))
    assert (row["agent_id"], row["base_model_id"]) == (agent, base) and row["id"] != theirs
    assert [store.rows(table, id=one) for table, one in rows] == before


def test_a_row_that_was_given_away_is_not_overwritten(store, model):
    store.update("models", first := mine(store).register(model), created_by=OTHER, wandb_link="theirs")
    assert mine(store).register(model) == mine(store).register(model) != first
    assert store.rows("models", id=first)[0]["wandb_link"] == "theirs"


def one_of_each(store, model):
    names = [("models", model.repo), ("models", model.base_model), ("datasets", model.datasets[0])]
    return all(len(store.rows(table, name=one)) == 1 for table, one in [*names, ("agents", model.agent_name)])


@pytest.mark.parametrize("writes", [1, 2, 3, 4])
def test_a_kill_after_any_write_still_leaves_one_row(store, model, monkeypatch, writes):
    tables = SqliteTables if isinstance(store, SqliteRegistry) else SupabaseTables
    insert, count = tables.insert, itertools.count(1)

    def dying(*arguments):
        insert(*arguments)
        if next(count) == writes:
            raise KeyboardInterrupt

    monkeypatch.setattr(tables, "insert", dying)
    with pytest.raises(KeyboardInterrupt):
        mine(store).register(model)
    mine(store).register(model)
    assert one_of_each(store, model)


def test_writers_that_race_for_every_row_leave_one_of_each(store, model, monkeypatch):
    tables = SqliteTables if isinstance(store, SqliteRegistry) else SupabaseTables
    insert, together = tables.insert, threading.Barrier(2, timeout=60)
    monkeypatch.setattr(tables, "insert", lambda *arguments: (together.wait(), insert(*arguments)))
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(lambda _: mine(store).register(model), "ab"))) == 1
    assert one_of_each(store, model)


@pytest.mark.parametrize("shape", ["{},b", '"{}"', "{}'); --", "({})", "{}%*", " {}\n", "{}&id=neq.0", "{}\\é"])
def test_names_are_only_ever_names(store, model, shape):
    odd, plain = shape.format(model.repo), store.add_model(model.repo, ME)
    before = store.rows("models", id=plain)
    assert mine(store).duplicates(odd) == []
    model = replace(model, repo=odd, base_model=shape.format(model.base_model), datasets=(odd,), agent=odd)
    assert mine(store).register(model) == mine(store).register(model) != plain
    assert store.rows("models", id=plain) == before


@pytest.mark.parametrize("base", ["", "itself", "\udc80"])
def test_an_impossible_base_model_is_refused(store, model, base):
    with pytest.raises(Refused):
        mine(store).register(replace(model, base_model=model.repo if base == "itself" else base))
    assert not store.rows("models", name=model.repo)


def test_a_row_that_is_wrong_or_gone_is_a_problem(store, model):
    registry = mine(store)
    row = registry.register(model)
    for column in ("training_type", "base_model_id", "dataset_id", "training_end", "wandb_link", "traces_location_s3"):
        assert registry.problem(row, model) == ""
        store.update("models", row, **{column: None})
        assert "is empty, not" in registry.problem(row, model)
        assert registry.register(model) == row
    store.delete("models", row)
    assert "no row" in registry.problem(row, model)


def test_only_the_users_own_duplicate_is_removed(store, name):
    own, theirs, nameless = (store.add_model(name, owner) for owner in (ME, OTHER, ""))
    store.add_model(f"{name}2", ME)
    registry = mine(store)
    blocked = {one.id: bool(one.blocked) for one in registry.duplicates(name)}
    assert blocked == {own: False, theirs: True, nameless: True}
    assert registry.remove(own) == registry.remove(own) == ""
    assert OTHER in registry.remove(theirs) and "unknown owner" in registry.remove(nameless)
    assert open_registry(store.settings("")).remove(nameless) == ""
    assert [row["id"] for row in store.rows("models", name=name)] == [theirs]


def test_a_published_model_is_not_taken_for_a_duplicate(store, model):
    assert "published" in mine(store).remove(mine(store).register(model))


@pytest.mark.parametrize("source", REFER)
@pytest.mark.parametrize(("owner", "reason"), [(OTHER, "someone else's"), (ME, "your own")])
def test_a_row_that_came_to_refer_to_it_blocks_the_removal(store, name, source, owner, reason):
    row, registry = store.add_model(name, ME), mine(store)
    assert not registry.duplicates(name)[0].blocked
    REFER[source](store, row, owner)
    assert registry.remove(row).startswith(reason)
    assert registry.duplicates(name)[0].referrers == (f"{source}: 1 row of {owner}",)


def test_a_referrer_without_an_owner_is_someone_else(store, name):
    store.add_usage(row := store.add_model(name, ME), None)
    assert open_registry(store.settings(ME, "")).remove(row).startswith("someone else's")


def test_referrers_are_counted_past_the_first_page_and_listed_briefly(store, name):
    store.add_jobs(row := store.add_model(name, ME), [ME] * 2100 + [f"user-{n}" for n in range(20)])
    store.add_usage(row, OTHER, 1100)
    lines = mine(store).duplicates(name)[0].referrers
    assert lines[:2] == (f"sandbox_jobs: 2100 rows of {ME}", f"sandbox_trial_model_usage: 1100 rows of {OTHER}")
    assert lines[8:] == ("and 14 more rows",)
