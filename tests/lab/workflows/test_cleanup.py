import pytest

from tests.support.runs import trainer_runs
from tests.support.runs.finished_run import FLAGS, FinishedRun, configure, leaked, rows, tree
from tests.support.servers.registry import LabRegistry, SqliteRegistry


@pytest.fixture
def transport():
    return "local"


def chain(cluster, run):
    """A link that has ended, three retries that each wait for the one before, and a namesake with a 2."""
    ended = cluster.submit(run.job, f"--output={run.root}/logs/%x_%j.out", prints=run.log.read_text(), then="true")
    cluster.wait_for(ended, "COMPLETED")
    run.log.unlink()
    retries = [cluster.submit(run.job, "--hold")]
    for _ in range(2):
        retries.append(cluster.submit(run.job, f"--dependency=afterany:{retries[-1]}"))
    return retries, cluster.submit(f"{run.job}2", "--hold")


def clean(cli, run):
    return cli("cleanup", "run", run.root, *FLAGS, "--yes", "--delete", run.job, "--json")


def check_cancelled(cluster, retries, namesake):
    assert [cluster.state(job) for job in (*retries, namesake)] == ["CANCELLED"] * 3 + ["PENDING"]
    assert not list(cluster.folder.glob("slurm-*.out"))  # no retry was released


def test_from_queued_retries_to_the_folder_hub_and_sqlite(alpha, cli, folder, home):
    run, registry = FinishedRun(alpha.folder, alpha.unique("job")), SqliteRegistry(home / "registry.db")
    configure(folder, hub={"kind": "folder", "path": "~/hub"}, registry=registry.config("user-a"))
    retries, namesake = chain(alpha, run)
    assert f"cancel alpha:{retries[0]}" in cli("cleanup", "plan", run.root).out
    answer = clean(cli, run)
    assert (answer.status, answer.json["complete"], run.root.exists()) == (0, True, False), answer.err
    check_cancelled(alpha, retries, namesake)
    assert not leaked(tree(home / "hub"))
    assert len(registry.rows("models", name=run.model)) == 1


def test_from_queued_retries_to_the_hub_and_postgresql(alpha, cli, folder, hub, monkeypatch):
    run, registry = FinishedRun(alpha.folder, alpha.unique("job"), shard_bytes=1_500_000), LabRegistry()
    for name, value in registry.environment().items():
        monkeypatch.setenv(name, value)
    configure(folder, registry=registry.config("user-a"))
    registry.add_model(f"acme/{run.job}", "user-a")
    (retries, namesake), weights = chain(alpha, run), tree(run.policy)
    answer = clean(cli, run)
    assert (answer.status, answer.json["complete"], run.root.exists()) == (0, True, False), answer.err
    check_cancelled(alpha, retries, namesake)
    model, dataset = hub.files(run.model), hub.files(run.dataset, "dataset")
    assert (weights.items() <= model.items(), len(rows(dataset)), leaked(model, dataset)) == (True, 7, [])
    assert f"({hub.url}/datasets/{run.dataset})".encode() in model["README.md"]
    assert [row["training_type"] for row in registry.rows("models", name=run.model)] == ["RL"]
    assert registry.rows("models", name=f"acme/{run.job}") == []


def test_a_run_with_a_running_job_keeps_its_retries(alpha, cli, folder, home):
    run = FinishedRun(alpha.folder, alpha.unique("job"))
    configure(folder, hub={"kind": "folder", "path": "~/hub"})
    alpha.wait_for(running := alpha.submit(run.job), "RUNNING")
    retry = alpha.submit(run.job, f"--dependency=afterany:{running}")
    answer = clean(cli, run)
    assert (answer.status, alpha.state(retry), (home / "hub").exists()) == (1, "PENDING", False)


def test_a_sharded_checkpoint_is_converted_in_a_job_and_a_failed_conversion_leaves_no_model(alpha, cli, folder, home):
    """A script stands in for verl's merger, which needs the trainer's whole environment."""
    run = trainer_runs.verl(alpha.folder / "it's a run" / alpha.unique("walk"), exported=())
    merged = trainer_runs.write(alpha.folder / "merged", trainer_runs.export(".", 20))
    works = alpha.folder / "works"
    merger = f'python() {{ cp -r {merged} "${{@: -1}}"; echo "$@"; test -e {works}; }}'
    alpha.configure(folder, worker={"convert": {"setup": merger, "sbatch": ["--time=5"]}})
    configure(folder, hub={"kind": "folder", "path": "~/hub"})
    assert "not confirmed, so nothing was submitted" in cli("cleanup", "convert", run).err

    alpha.wait_for(cli("cleanup", "convert", run, "--yes", "--json").json["job"], "FAILED")
    assert "a conversion has failed" in cli("cleanup", "plan", run).err
    assert "-m verl.model_merger merge --backend fsdp" in (run / "global_step_20/conversion.log").read_text()
    works.touch()
    alpha.wait_for(cli("cleanup", "convert", run, "--yes", "--json").json["job"], "COMPLETED")
    answer = cli("cleanup", "run", run, "--yes", "--delete", run.name)
    assert (answer.status, run.exists()) == (0, False), answer.err
    assert tree(merged).items() <= tree(home / "hub/models/acme" / f"{run.name}-20-8B").items()
