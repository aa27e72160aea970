import csv
import gc
import math
import tracemalloc

import pytest

from rlconsole.cleanup.reports import vllm_stats
from rlconsole.cleanup.reports.csv_tables import LogMetrics, write_reports
from rlconsole.redaction.redactor import Redactor
from rlconsole.trainers import skyrl, verl
from tests.support.texts import logs

KEY = "hf_" + "aB3d" * 9
FILES = ["metrics.csv", "report.md", "reward_plot.png", "trial_stats.csv", "vllm_metrics.csv"]
BATCH = "Batch generation complete: 6/8 successful, 1 failed instances, 2 masked (excluded from baseline)"
SUMMARY = (
    "vLLM Stats (step 12): engines=48, running(peak/med)=600/11, waiting(peak/med)=3/0, prompt_tp(peak/med)=900.0/410.5"
    " tok/s, gen_tp(peak/med)=520.0/301.2 tok/s, kv_cache(peak/med)=44.0/20.1%, finished=7, preempted=0"
)


def engine(actor="pid=77, ip=10.0.0.7", time="10:14:50", running=14, end=", Prefix cache hit rate: 88.0%\n"):
    return (
        f"\x1b[36m(AsyncVLLMInferenceEngine {actor})\x1b[0m INFO 06-01 {time} [loggers.py:248] Engine 000: "
        "Avg prompt throughput: 810.2 tokens/s, Avg generation throughput: 402.7 tokens/s, "
        f"Running: {running} reqs, Waiting: 0 reqs, GPU KV cache usage: 31.5%{end}"
    )


class Reports:
    def __init__(self, root):
        self.root, self.out, self.logs = root, root / "out", []
        self.trainer = skyrl.TRAINER

    def log(self, text="", steps=(), name=""):
        path = self.root / (name or f"job_{len(self.logs)}.out")
        path.write_bytes(text.encode(errors="surrogateescape"))
        self.logs.append(LogMetrics(path, list(steps)))

    def write(self, **given):
        usual = {"job": "job", "rewards": [], "chosen_step": 2, "saves": [], "trials": [], "unreadable": []}
        write_reports(self.out, trainer=self.trainer, logs=self.logs, redactor=Redactor(), **usual | given)
        return (self.out / "report.md").read_text()

    def table(self, name):
        with (self.out / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def files(self):
        return {path.name: path.read_bytes() for path in sorted(self.out.iterdir())}


@pytest.fixture
def reports(tmp_path):
    return Reports(tmp_path)


def test_with_nothing_to_report_all_five_files_exist_and_the_report_says_so(reports):
    assert reports.write().count("has only its header") == 3
    assert list(reports.files()) == FILES
    assert all(data.count(b"\n") == 1 for name, data in reports.files().items() if name.endswith(".csv"))


def test_redone_steps_keep_their_rows_and_the_first_value_counts(reports):
    reports.log(steps=[(1, {"reward/avg_raw_reward": -0.5}), (2, {"reward/avg_raw_reward": 0.25, "timing/step": 90.0})])
    reports.log(steps=[(2, {"reward/avg_raw_reward": 0.75})])
    report = reports.write(rewards=[(1, -0.5), (2, 0.25)], saves=[1, 2])
    found = [(row["global_step"], row["reward/avg_raw_reward"], row["timing/step"]) for row in reports.table(FILES[0])]
    assert found == [("1", "-0.5", ""), ("2", "0.25", "90"), ("2", "0.75", "")]
    assert "| reward/avg_raw_reward | 2 | -0.125 | -0.500 | 0.250 | 0.250 |" in report
    assert "| 1 | -0.500 | -0.500 | - | saved |\n| 2 | 0.250 | -0.250 | 90.00 | chosen |" in report


def test_the_columns_of_another_trainers_report_follow_its_roles(reports):
    reports.trainer = verl.TRAINER
    (seconds, *_), (entropy, *_) = verl.TRAINER.roles["seconds"], verl.TRAINER.roles["entropy"]
    reports.log(steps=[(1, {verl.TRAINER.reward_keys[0]: 0.5, seconds: 90.0, entropy: 0.25})])
    report = reports.write(rewards=[(1, 0.5)])
    assert "| Step | Reward | EMA | Entropy | Seconds | Checkpoint |" in report
    assert "| job_0.out | 0.500 | 0.500 | 0.500 | 90.00 |" in report
    assert f"| {seconds} | 1 | 90.00 |" in report.partition("## Time breakdown")[2]


@pytest.mark.parametrize("record", [logs.mirror, logs.block])
def test_batches_belong_to_the_step_that_is_logged_after_them(reports, record):
    batch, raised = logs.loguru(BATCH), logs.loguru("Exception breakdown: {'AgentTimeoutError': 3}")
    text = batch + raised + batch + record(7, 0.5) + record(8, 0.5) + batch + record(9, 0.5) + batch
    reports.log(text, [(step, {}) for step in (7, 8, 9)])
    assert "| job_0.out | 3 | 7 | 9 | 4 | 32 | 24 | 4 | 8 |" in reports.write()
    names = ("total_batches", "total_masked", "avg_AgentTimeoutError", "total_AgentTimeoutError")
    found = [[row[f"batch_errors/{name}"] for name in names] for row in reports.table("metrics.csv")]
    assert found == [["2", "4", "1.5", "3"], ["", "", "", ""], ["1", "2", "0", "0"]]


@pytest.mark.parametrize("chunk", [7, 4000, 1_000_000])
def test_engine_lines_of_both_shapes_are_found_among_noise(reports, monkeypatch, chunk):
    monkeypatch.setattr(vllm_stats, "CHUNK", chunk)
    noise = "\udcff\0 42%|###\r" * 300
    late = engine(time="10:14:51", end="") + engine("pid=78", running=2)
    reports.log(noise + engine() + noise + late + logs.loguru(SUMMARY) + noise + engine()[:150])
    assert "| Running requests, per sampled engine | 2 | 11.00 |" in reports.write()
    step, both, one = reports.table("vllm_metrics.csv")
    names = ("datetime_str", "n_engines_reporting", "unique_ips", "total_running_requests", "min_running_requests")
    assert [both[name] for name in names] == ["06-01 10:14:50", "2", "2", "16", "2"]
    assert (both["avg_prefix_cache_hit_rate_pct"], one["avg_prefix_cache_hit_rate_pct"]) == ("88", "")
    names = ("global_step", "n_engines_reporting", "median_generation_throughput", "finished_requests", "unique_ips")
    assert [step[name] for name in names] == ["12", "48", "301.2", "7", ""]


def test_memory_does_not_grow_with_a_log_or_its_longest_line(reports, monkeypatch):
    monkeypatch.setattr(vllm_stats, "CHUNK", 50_000)
    times = (f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}" for second in range(4000))
    reports.log("x" * 5_000_000 + "".join(engine(time=time) for time in times))
    tracemalloc.start()
    try:
        assert sum(1 for _ in vllm_stats.LogScan(reports.logs[0].path).rows()) == 4000
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_an_unknown_reward_or_turn_count_is_not_zero(reports):
    trials = [{"reward": 1.0, "n_episodes": 4}, {"reward": 0, "n_episodes": 9}, {"exception_type": "DaytonaError"}]
    report = reports.write(trials=iter(trials), unreadable=[("a", "trajectory.json is missing")])
    assert "3 trials; 2 with a reward, with a mean of 0.500." in report
    assert "| DaytonaError | 1 | 33.3% | - | - | - |" in report and "| trajectory.json is missing | 1 | a |" in report
    assert [row["reward"] for row in reports.table("trial_stats.csv")] == ["1", "0", ""]


def test_outside_text_is_no_secret_formula_or_markup(reports):
    bad = f"=<img src=x>|$\\frac$ 漢\udcff\n{KEY}"
    reports.log(logs.loguru(f"Exception breakdown: {{'{KEY}': 1}}"), [(1, {bad: 1.0})], name=bad)
    report = reports.write(job=bad, trials=[{"task_name": bad, "exception_type": bad}], unreadable=[(bad, bad)])
    assert not any(KEY.encode() in data for data in reports.files().values())
    assert report.count("<img") == report.count("`=<img src=x>\\|") > 5
    for (row,) in map(reports.table, ("metrics.csv", "trial_stats.csv")):
        assert not any(cell.startswith("=") for cell in (*row, *row.values()))


def test_values_that_are_not_finite_draw_and_a_rerun_gives_the_same_bytes(reports, recwarn):
    gc.collect()  # what earlier tests left open would be reported here
    recwarn.clear()
    rewards = list(enumerate([math.nan, 0.2, math.inf, 0.4, 1e308, -1e308], 1))
    reports.log(
        engine(), [(step, {"reward/avg_raw_reward": reward, "timing/step": reward}) for step, reward in rewards]
    )
    reports.write(rewards=rewards, saves=[2, 4, 7])
    first = reports.files()
    reports.write(rewards=rewards, saves=[2, 4, 7])
    assert reports.files() == first and first["reward_plot.png"].startswith(b"\x89PNG")
    assert [str(warning.message) for warning in recwarn] == []
