import itertools
import math
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlconsole.config.settings import Settings, WandbSettings
from rlconsole.demo import slurm as made_up
from rlconsole.fleet.fleet import Fleet
from rlconsole.fleet.targets import read_files
from rlconsole.probe.metrics.records import READERS
from rlconsole.storage import curves
from tests.support import until
from tests.support.servers.wandb_server import WandbServer
from tests.support.texts.trainer_logs import write_events, write_wandb

STEPS = 900
EXPECTED = [(step + 1, step / 4) for step in range(STEPS)]
names = itertools.count()


@pytest.fixture(scope="module", params=["tensorboard", "wandb"])
def written(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    if request.param == "tensorboard":
        return request.param, write_events(
            folder, [(step, {"env/return": step / 4, "time/generate_rollouts": 1}) for step in range(STEPS)]
        )
    rows = [{"train/update": step + 1, "reward": {"episode_return": step / 4}, "x": math.nan} for step in range(STEPS)]
    return request.param, write_wandb(folder, rows)


def read(fleet, path):
    target = read_files(fleet, [str(path)])
    return curves.series(target.store, target.sources), target.sources[0]


@settings(max_examples=10)
@given(cuts=st.lists(st.floats(0, 1), max_size=5))
def test_a_record_file_in_any_chunks_gives_the_printed_steps(fleet, home, written, cuts):
    data, path = written[1].read_bytes(), home / f"{next(names)}{written[1].name}"
    for cut in [*sorted(cuts), 1]:
        path.write_bytes(data[: int(cut * len(data))])
        curve, source = read(fleet, path)
    assert (curve, source.facts.skipped) == (EXPECTED, 0)


def test_a_damaged_record_is_counted_and_the_rest_is_read(fleet, home, written):
    data = bytearray(written[1].read_bytes())
    middle = len(data) - 3000
    data[middle : middle + 60] = bytes(60)
    (home / written[1].name).write_bytes(data)
    curve, source = read(fleet, home / written[1].name)
    assert source.facts.skipped > 0
    assert curve[-1] == EXPECTED[-1]
    assert set(curve) <= set(EXPECTED)


@given(edits=st.lists(st.tuples(st.integers(0, 4000), st.binary(max_size=9)), max_size=9))
def test_damage_never_raises(written, edits):
    data = bytearray(written[1].read_bytes()[:4000])
    for place, junk in edits:
        data[place : place + 4] = junk
    assert READERS[written[0]](bytes(data), 0, len(data))[1] <= len(data)


def test_rsl_rls_tags_that_are_stepped_by_seconds_stay_off_the_axis(cli, home):
    write_events(home / "run", [(0, {"Train/mean_reward": 1}), (500, {"Train/mean_reward/time": 1})])
    found = cli("metrics", home / "run", "--json").json
    assert (found["framework"], found["last_step"], found["source"]) == ("rsl_rl", 0, "TensorBoard")


def job_printing(world, text):
    with made_up.jobs_of(world.config.folder / "cedar") as jobs:
        job = next(job for job in jobs.values() if job["Name"] == "datagen__shards")
    Path(job["StdOut"]).write_text(text.format(**job))
    return job


def the_run(fleet):
    return next((run for run in fleet.views["cedar"].runs if run.name == "datagen__shards"), None)


TERRA = "Mixed Agent Training - Devices: 4, Updates: 9536\nSteps/s: 1.5\n"


@pytest.mark.parametrize("named", [True, False])
def test_a_terra_jobs_reward_comes_from_its_offline_file(world, named):
    job = job_printing(world, "")
    path = write_wandb(Path(job["WorkDir"]), [{"eval/rewards": 0.5}])
    (path.parent / "files" / "wandb-metadata.json").write_text(f'{{"slurm": {{"job_id": "{job["JobID"]}"}}}}')
    said = (
        f"wandb: Run data is saved locally in {path.parent}\n" if named else "wandb: W&B syncing is set to `offline`\n"
    )
    job_printing(world, said + TERRA)
    with Fleet(world.config) as fleet:
        fleet.refresh(["cedar"])
        assert (the_run(fleet).trend.reward, curves.origin(the_run(fleet).sources)) == (0.5, "the .wandb file")


def test_nemos_driver_log_is_found_beside_slurms(world):
    from tests.support.texts.trainer_logs import nemo

    job = job_printing(world, "+ LOG_DIR={WorkDir}/{JobID}-logs\nAll workers connected!\n")
    driver = Path(job["WorkDir"], f"{job['JobID']}-logs", "ray-driver.log")
    driver.parent.mkdir()
    driver.write_text(nemo(1, 0.25))
    with Fleet(world.config) as fleet:
        fleet.refresh(["cedar"])
        assert (the_run(fleet).gate.verdict, the_run(fleet).trend.reward) == ("verified", 0.25)


@pytest.fixture
def wandb(monkeypatch):
    with WandbServer() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        server.rows = [{"train/update": step + 1, "reward/episode_return": step / 4} for step in range(3)]
        yield server
        server.answering.set()
        server.shutdown()


def test_the_api_is_read_through_the_real_client_and_only_for_what_is_new(cli, wandb):
    assert len(cli("metrics", "wandb:team/project/ab12", "--json").json["points"]) == 3
    wandb.rows.append({"train/update": 4, "reward/episode_return": "NaN"})
    wandb.pages.clear()
    found = cli("metrics", "wandb:team/project/ab12", "--json").json
    assert (found["framework"], found["source"]) == ("terra", "the W&B API")
    assert [(point["step"], point["reward"]) for point in found["points"]] == [*EXPECTED[:3], (4, None)]
    assert min(wandb.pages) == 3


def test_a_jobs_curve_from_the_api_is_fetched_anew_for_a_new_trainer_and_kept_if_that_fails(world, wandb, monkeypatch):
    job_printing(world, "wandb: View run at https://elsewhere.invalid/team/project/runs/ab12\n" + TERRA)

    def rewards():
        with Fleet(replace(world.config, settings=Settings(wandb=WandbSettings()))) as fleet:
            fleet.refresh()
            watcher = fleet.watchers[the_run(fleet).cluster]
            watcher.wandb.fetch_for(the_run(fleet))
            fleet.refresh()
            return [reward for _, reward in curves.series(watcher.store, the_run(fleet).sources)]

    assert rewards() == [0, 0.25, 0.5]
    wandb.rows = [row | {"reward/episode_return": 7} for row in wandb.rows]
    monkeypatch.setattr("rlconsole.trainers.catalog.READING_VERSION", -1)
    assert rewards() == [7, 7, 7]
    monkeypatch.setattr("rlconsole.trainers.catalog.READING_VERSION", -2)
    monkeypatch.delenv("WANDB_API_KEY")
    assert rewards() == [7, 7, 7]


def test_a_missing_run_or_key_is_undecided_and_says_why(cli, wandb, monkeypatch):
    assert cli("metrics", "wandb:team/project/absent").status == 3
    monkeypatch.delenv("WANDB_API_KEY")
    assert "WANDB_API_KEY" in cli("metrics", "wandb:team/project/ab12").err


def test_a_silent_wandb_does_not_hold_up_the_table(world, wandb):
    wandb.answering.clear()
    job = job_printing(world, "wandb: View run at https://elsewhere.invalid/team/project/runs/ab12\n" + TERRA)
    with Fleet(replace(world.config, settings=Settings(wandb=WandbSettings()))) as fleet:
        fleet.start()
        until(wandb.asked.is_set)
        with open(job["StdOut"], "a") as log:
            log.write("Steps/s: 1.5\n")
        until(lambda: the_run(fleet).step == 2)
        assert the_run(fleet).trend.reward is None
        wandb.answering.set()
        until(lambda: the_run(fleet).trend.reward == 0.5)
