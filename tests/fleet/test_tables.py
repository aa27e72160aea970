"""CSV and JSON files of metrics, and any metric file whose trainer is not known."""

import csv
import io
import itertools
import json
import os
import pickle

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from rlconsole.fleet.ingest.scanner import Scanner
from rlconsole.fleet.path_targets import store_for
from rlconsole.fleet.targets import read_files
from rlconsole.probe.logs.scan import scan
from rlconsole.probe.metrics import tables
from rlconsole.storage import curves
from rlconsole.storage.metric_source import Source, kind_of
from rlconsole.trainers.catalog import BUILT_IN, recognise_keys
from tests.support.runs.saved_files import as_scalars, saved
from tests.support.texts import trainer_logs

CURVE = [(1000, 0.5), (2000, -1.25), (3000, 1234.5)]
PLAIN = "step,episode_return,loss\n1000,0.5,3\n2000,-1.25,2\n3000,1234.5,1\n"
ROWS = [{"step": step, "episode_return": reward} for step, reward in CURVE]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
FORMS = {
    "plain.csv": PLAIN,
    "semicolons.csv": PLAIN.replace(",", ";"),
    "decimal-commas.csv": PLAIN.replace(",", ";").replace(".", ","),
    "grouped.csv": "step;episode_return\n1.000;0,5\n2.000;\u22121,25\n3.000;1.234,5\n",
    "quoted.csv": '"step","episode_return"\n"1,000","0.5"\n"2,000","-1.25"\n"3,000","1,234.5"\n',
    "progress.txt": PLAIN.replace(",", "\t"),
    "spaces.csv": PLAIN.replace(",", "   "),
    "windows.csv": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "titled.csv": "sep=,\nMy run, seed one\n\n" + PLAIN + "\nmean,411.25,2\n",
    "no-last-break.csv": PLAIN.rstrip(),
    "sparse.csv": "loss,episode_return,epoch,step\n3,,0,1000\n,0.5,0,1000\n,-1.25,0,2000\n1,,0,2500\n,1234.5,0,3000\n",
    "appended.csv": "step,episode_return\n1000,0.5\nloss,episode_return,step\n2,-1.25,2000\n1,1234.5,3000,7\n",
    "lists.csv": 'step,all,episode_return\n1000,"[1, 2,\n3]",0.5\n2000,"[4]",tensor(-1.25)\n3000,,[1234.5]\n',
    "long.csv": "step,tag,value\n" + "".join(f"{s},loss,7\n{s},episode_return,{r}\n" for s, r in CURVE),
    "scalars/train/reward.csv": "".join(f"{s},{r}\n" for s, r in CURVE),
    "run-a_max-tag-ep_rew_mean.csv": "Wall time,Step,Value\n" + "".join(f"1.7e9,{s},{r}\n" for s, r in CURVE),
    "long.jsonl": "".join(json.dumps({"step": s, "name": "return", "value": r}) + "\n" for s, r in CURVE),
    "accounting.csv": PLAIN.replace("-1.25", "(1.25)"),
    "ends-in-a-word.csv": "step,return,state\n" + "\n".join(f"{s},{r},done" for s, r in CURVE),
    "list.jsonl": json.dumps(ROWS, indent=1),
    "plain.jsonl": LINES,
    "numpy.csv": "# a run\n# step episode_return\n" + "".join(f"{s:.18e} {r:.18e}\n" for s, r in CURVE),
    "marked.csv": "# " + PLAIN,
    "phases.csv": "step,phase,reward\n" + "".join(f"{s},eval,99\n{s},train,{r}\n" for s, r in CURVE),
    "phases.jsonl": "".join(
        json.dumps({"step": s, "split": split, "reward": reward}) + "\n"
        for s, r in CURVE
        for split, reward in (("test", 99), ("train", r))
    ),
    "series.json": json.dumps({"return": {"steps": list(dict(CURVE)), "values": list(dict(CURVE).values())}}),
    "run-a-tag-reward.json": json.dumps([[1.7e9, s, r] for s, r in CURVE]),
    "exported.json": json.dumps({"train/reward": [[1.7e9, s, r] for s, r in CURVE], "loss": [[1.7e9, 5, 1]]}),
    "inner.json": json.dumps({"lr": 1, "history": {"step": list(dict(CURVE)), "reward": list(dict(CURVE).values())}}),
    "commas.txt": PLAIN,
    "tabs.dat": "# seed 1\n" + PLAIN.replace(",", "\t"),
    "remark.jsonl": "# seed 1\n" + LINES,
    "remark-lines.json": "\ufeff// seed 1\n// ü\n" + LINES,
    "remark-list.json": "# seed 1\n" + json.dumps(ROWS, indent=1),
    "remark-columns.json": '/* seed\n1 */ {"step": [1000, 2000, 3000], "return": [0.5, -1.25, 1234.5]}',
    "lines.json": "\ufeff" + LINES.replace("\n", "\r\n").rstrip(),
    "nested.jsonl": "".join(json.dumps({"step": s, "a": {"return": r, "kl": float("nan")}}) + "\n" for s, r in CURVE),
    "texts.jsonl": "".join(
        json.dumps({"global_step/max_steps": f"{s}/9000", "score": str(r)}) + "\n" for s, r in CURVE
    ),
    "list.json": json.dumps(ROWS),
    "document.json": json.dumps(
        {"best": {"step": [1]}, "ü": 1, "history": ROWS, "step": 9}, indent=2, ensure_ascii=False
    ),
    "columns.json": json.dumps({"steps": list(dict(CURVE)), "returns": list(dict(CURVE).values()), "seeds": [1]}),
}
numbers = itertools.count()


def curve(fleet, path, key="reward"):
    target = read_files(fleet, [str(path)])
    return list(curves.series(target.store, target.sources, key))


def table(steps, extra=False):
    rows = (f"{step},{step / 4}{',' if extra else ''}\n" for step in steps)
    return f"step,reward{',kl' if extra else ''}\n{''.join(rows)}".encode()


def quarters(steps):
    return [(step, step / 4) for step in steps]


def test_every_way_of_writing_a_table_gives_the_same_curve(fleet, home):
    for name, text in FORMS.items():
        assert curve(fleet, saved(home / name, text.encode())) == CURVE, name


@seed(2)
@settings(max_examples=150)
@given(
    rows=st.lists(st.tuples(st.none() | st.floats(-1e6, 1e6), st.none() | st.floats(-1e6, 1e6)), max_size=8),
    order=st.permutations(["step", "reward", "loss", "note"]),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n"]),
    start=st.sampled_from(["", "\ufeff"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_csv_file_gives_back_the_numbers_that_were_saved(home, rows, order, separator, mark, ending, start, quoting):
    expected = [{"step": 0, "reward": 0.25}]
    for step, cells in enumerate(rows, 1):
        filled = {name: cell for name, cell in zip(("reward", "loss"), cells, strict=True) if cell is not None}
        expected.append({"step": step, **filled})
    text = io.StringIO()
    writer = csv.DictWriter(text, order, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writeheader()
    for row in expected:
        writer.writerow({name: str(cell).replace(".", mark) for name, cell in row.items()} | {"note": 'a, "b"; c'})
    path = saved(home / f"{next(numbers)}.csv", (start + text.getvalue()).encode())
    assert [values for _, _, values in rows_of(path, {"offset": 0, "fingerprint": 0, "carry": {}})] == expected


def rows_of(path, item):
    """Reads on in the probe, as far as the file goes."""
    rows = []
    while True:
        (reply,) = scan(5, [{"path": str(path), "format": kind_of(path.name), "seen": None, **item}], [])
        rows += reply["rows"]
        item.update({name: reply[name] for name in ("offset", "fingerprint", "carry")})
        if not reply["more"]:
            return rows


@seed(1)
@settings(max_examples=80)
@given(
    name=st.sampled_from(["plain.csv", "windows.csv", "appended.csv", "lists.csv", "plain.jsonl", "document.json"]),
    cuts=st.lists(st.floats(0, 1), max_size=6),
)
def test_a_file_that_is_written_or_cut_anywhere_gives_each_row_once(home, name, cuts):
    data = FORMS[name].encode()
    path = home / f"{next(numbers)}{name}"
    item = {"offset": 0, "fingerprint": 0, "carry": {}}
    rows = [row for cut in [*cuts, 1] for row in rows_of(saved(path, data[: int(cut * len(data))]), item)]
    assert [(values["step"], values["episode_return"]) for _, _, values in rows] == CURVE


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_a_long_file_is_read_in_pieces_and_remembered_in_a_few_numbers(home, monkeypatch, name):
    monkeypatch.setattr(tables, "BLOCK", 700)
    rows = [{"step": step} for step in range(1000)]
    texts = {
        "a.csv": table(range(1000)).decode(),
        "a.jsonl": "\n".join(map(json.dumps, rows)),
        "a.json": json.dumps(rows),
    }
    item = {"offset": 0, "fingerprint": 0, "carry": {}}
    assert [row[2]["step"] for row in rows_of(saved(home / name, texts[name].encode()), item)] == list(range(1000))
    assert len(item["carry"]) < 80


def test_a_half_written_number_waits_for_its_rest(fleet, home):
    path = saved(home / "a.csv", b"step,reward\n1,20.25\n2,2")
    assert curve(fleet, path) == [(1, 20.25)]
    os.utime(path, (1e9, 1e9))
    assert curve(fleet, path) == [(1, 20.25), (2, 2)]
    assert curve(fleet, saved(path, b"step,reward\n1,20.25\n2,21.75\n")) == [(1, 20.25), (2, 21.75)]


def test_a_table_that_is_cut_or_rewritten_loses_nothing_and_another_run_replaces_it(fleet, home):
    path = home / "a.csv"
    for data in (table(range(200)), b"", table(range(90))[:-3], table(range(150), extra=True)):
        assert curve(fleet, saved(path, data)) == quarters(range(200))
    assert curve(fleet, saved(path, table(range(210), extra=True))) == quarters(range(210))
    assert curve(fleet, saved(path, table(range(5, 15)))) == quarters(range(5, 15))


def test_a_jobs_table_gains_a_column_without_a_restart_and_keeps_its_points_when_emptied(fleet, home):
    store = store_for(fleet, fleet.here)
    store.sync()
    fresh = Source("7", str(home / "progress.csv"))

    def after(data):
        saved(home / "progress.csv", data)
        more = True
        while more:
            updates, more = Scanner(fleet.here, BUILT_IN).scan([store.sources.get(fresh.key, fresh)])
            store.save_sources(updates)
        source = store.sources[fresh.key]
        return list(curves.series(store, [source])), source.count, source.restarts

    after(table(range(3)))
    assert after(table(range(5), extra=True)) == (quarters(range(5)), 5, ())
    assert after(table(range(5, 8))) == (quarters(range(8)), 8, (5,))


def test_a_damaged_row_is_counted_and_the_rest_is_read(cli, home):
    for name, text in (("a.jsonl", LINES), ("a.json", json.dumps(ROWS)), ("a.csv", PLAIN)):
        found = cli("metrics", saved(home / name, text.replace("-1.25", "@1").encode()), "--json").json
        assert ([point["step"] for point in found["points"]], found["skipped"]) == ([1000, 3000], 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('#{"t_start": 1.5, "env_id": "a"}\nr,l,t\n9.0,9,0.1\n12.0,12,0.2\n', [(9, 9), (21, 12)]),
        ("Epoch\tAverageEpRet\tMaxEpRet\tTotalEnvInteracts\n0\t5\t9\t4000\n", [(4000, 5)]),
        ("episode,step,reward\n1,30,1\n2,12,2\n3,40,3\n4,9,4\n", [(1, 1), (2, 2), (3, 3), (4, 4)]),
        ("epoch,reward\n0.25,5\n0.5,6\n", [(1, 5), (2, 6)]),
        ("reward\n5\n6\n", [(1, 5), (2, 6)]),
        ("step,reward/alive\n1,2\n", [(1, 2)]),
        ("step,reward/alive,reward/speed\n1,2,3\n", []),
        ("step,reward/alive,reward/speed,reward/total\n1,2,3,5\n", [(1, 5)]),
        ("step,loss,reward_std\n1,2,3\n", []),
    ],
)
def test_the_step_is_a_column_that_counts_up_or_else_the_row(fleet, home, text, expected):
    assert curve(fleet, saved(home / "a.csv", text.encode())) == expected


def test_a_row_with_a_step_of_another_name_keeps_its_own_axis(fleet, home):
    rows = [
        {"step": 500, "loss": 2},
        {"episode": 1, "return": 7},
        {"step": 900, "loss": 1},
        {"episode": 2, "return": 8},
    ]
    path = saved(home / "a.jsonl", "\n".join(map(json.dumps, rows)).encode())
    assert (curve(fleet, path), curve(fleet, path, "loss")) == ([(1, 7), (2, 8)], [(500, 2), (900, 1)])
    assert read_files(fleet, [str(path)]).last_step == 2


def test_metrics_says_what_it_picked_and_changes_only_to_a_better_name(cli, home):
    rows = []
    for names, picked in (
        (["loss"], None),
        (["train/reward"], "train/reward"),
        (["eval/reward"], "train/reward"),
        (["train/episode_return"], "train/episode_return"),
        (["train/reward"], "train/episode_return"),
    ):
        rows.append((len(rows) + 1, dict.fromkeys(names, len(rows))))
        path = saved(home / "events.out.tfevents.1", as_scalars(rows))
        found = cli("metrics", path, "--json").json
        assert (found["framework"], found["reward_key"]) == ("generic", picked)
    assert [(point["step"], point["reward"]) for point in found["points"]] == [(4, 3)]
    assert "train/episode_return" in cli("metrics", path).out


def test_of_a_runs_files_the_one_with_the_best_name_gives_the_curve(cli, home):
    events = saved(home / "events.out.tfevents.1", as_scalars([(7, {"step_reward": 1})]))
    found = cli("metrics", events, saved(home / "a.csv", PLAIN.encode()), "--json").json
    assert (found["reward_key"], found["source"], len(found["points"])) == ("episode_return", "the CSV file", 3)


@pytest.mark.parametrize(
    "name", ["train/reward", "reward", "eval/rewards", "rollout/reward_mean", "episode_return", "env/return"]
)
def test_a_common_name_identifies_no_trainer(name):
    assert recognise_keys({name, "train/loss", "train/global_step"}, BUILT_IN) is None


@pytest.mark.parametrize("borrowed", ["charts/SPS", "time/total_timesteps", "completions/mean_length"])
def test_a_program_that_borrows_a_trainers_name_keeps_its_own_reward(fleet, home, borrowed):
    path = saved(home / "a.csv", f"step,{borrowed},avg_return\n1,1,4\n2,2,5\n".encode())
    assert curve(fleet, path) == [
        (1, 4),
        (2, 5),
    ]


def test_wandbs_true_step_is_not_its_count_of_rows(fleet, home):
    rows = [row for step in (64, 128) for row in ({"global_step": step, "train/reward": step / 4}, {"lr": 1})]
    path = trainer_logs.write_wandb(home, rows)
    assert (curve(fleet, path), curve(fleet, path, "lr")) == (quarters((64, 128)), [(64, 1), (128, 1)])


def test_json_lines_that_are_a_trainers_own_log_are_still_read_as_one(cli, home, folder):
    found = cli("metrics", saved(home / "a.jsonl", trainer_logs.verl_row(1, 0.5).encode()), "--json").json
    assert (found["framework"], found["source"], found["points"][0]["reward"]) == ("verl", "the log", 0.5)
    saved(
        folder / "trainers" / "mine.yaml",
        b"""{marker: tick, step: 'tick": (\\d+)', reward: gain, metrics: {gain: 'g": (\\d+)'}}""",
    )
    found = cli("metrics", saved(home / "b.jsonl", b'{"tick": 4, "g": 2}\n'), "--json").json
    assert (found["framework"], found["last_step"], found["points"][0]["reward"]) == ("mine", 4, 2)


def test_an_empty_event_file_has_no_steps_yet(fleet, home):
    assert curve(fleet, saved(home / "events.out.tfevents.1", b"")) == []


def test_no_pickle_is_loaded_whatever_it_is_called(cli, home):
    proof = home / "loaded"
    data = f"cos\nmkdir\n(V{proof}\ntR.".encode()
    for name in ("result.pkl", "progress.csv", "result.json", "events.out.tfevents.1", "run-a.wandb"):
        assert cli("metrics", saved(home / "run" / name, data), "--json").json["points"] == []
    assert cli("metrics", home / "run", "--json").json["points"] == []
    assert not proof.exists()
    pickle.loads(data)
    assert proof.exists()


def test_a_file_that_is_no_table_has_no_steps(cli, home):
    for name, data in (("a.csv", b"\x80\x04\x95cos\nsystem\n."), ("a.json", b'{"lr": 0.1}'), ("b.csv", b"x,y\n1,2\n")):
        found = cli("metrics", saved(home / name, data), "--json").json
        assert (found["framework"], found["last_step"], found["points"]) == (None, None, [])
    assert "no row of named numbers" in cli("metrics", home / "a.csv").out
    assert "named like a reward" in cli("metrics", home / "b.csv").out
    refusal = cli("metrics", saved(home / "c.csv", PLAIN.encode("utf-16"))).err
    assert "UTF-16" in refusal
    assert "permissions" not in refusal


def test_a_text_file_is_a_table_once_it_has_a_row_unless_it_holds_more(cli, home):
    path = saved(home / "a.txt", b"step,episode_return\n")
    assert cli("metrics", path, "--json").json["points"] == []
    assert cli("metrics", saved(path, PLAIN.encode()), "--json").json["last_step"] == 3000
    crashed = saved(home / "b.txt", f"{PLAIN}Traceback (most recent call last):\nKeyError: 'a'\n".encode())
    assert cli("gate", crashed, "--json").json["headline"] == "KeyError: 'a'"
