import io
import pickle
import zipfile

import pytest

from rlconsole.checkpoints import resumable
from rlconsole.trainers.layouts.base import Save, Saves

SHARDS = {"actor/model_rank_0.pt": bytes(1000), "actor/model_rank_1.pt": bytes(1000), "data.pt": b"x"}


def zipped(size):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.pkl", bytes(size))
    return buffer.getvalue()


def latest_of(fleet, home, contents):
    for step, content in enumerate(contents):
        for name, data in content.items() if isinstance(content, dict) else [("", content)]:
            path = home / str(step) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    saves = Saves(str(home), {step: Save(str(home / str(step))) for step in range(len(contents))})
    return resumable.latest(fleet.here, saves).removeprefix(f"{home}/")


@pytest.mark.parametrize(
    ("contents", "latest"),
    [
        ([zipped(9000), zipped(9000), zipped(9000)[:-5]], "1"),
        ([zipped(9000), zipped(100)], "1"),
        ([zipped(9000), b"", b""], "0"),
        ([zipped(9000)[:4000]], ""),
        ([pickle.dumps(bytes(1000)), pickle.dumps(bytes(100))], "1"),
        ([pickle.dumps(bytes(1000))[:-5]], ""),
        ([bytes(1000), bytes(995)], "1"),
        ([bytes(1000), bytes(600)], "0"),
        ([SHARDS, SHARDS], "1"),
        ([SHARDS, SHARDS | {"actor/model_rank_1.pt": bytes(10)}], "0"),
        ([SHARDS, {name: data for name, data in SHARDS.items() if name != "data.pt"}], "0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_checkpoint_that_was_cut_short_is_passed_over(fleet, home, contents, latest):
    assert latest_of(fleet, home, contents) == latest
