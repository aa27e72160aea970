"""`scan` against a grep for keys, on SkyRL logs and trace files."""

import json
import os
import random
import resource
import statistics
import subprocess

from tests.bench.console import RLCONSOLE, RUNS
from tests.bench.tools.data import gigabyte_log

LOG_MEGABYTES = 200
TRIALS = 4000
TURNS = 36
GREP = r"(sk-[a-zA-Z0-9]{20,}|AKIA[0-9A-Z]{16}|ghp_[a-zA-Z0-9]{36}|hf_[a-zA-Z0-9]{34}|eyJ[a-zA-Z0-9._-]+)"
PROSE = (
    "The parser drops the last token when the input has no newline, so I will count the tokens first.\n",
    'root@sandbox:/app# grep -n "key" src/config.py\n41:    for key, value in sorted(items, key=len):\n',
    "def split(text):\n    tokens = tokenizer.encode(text, max_tokens=4096)\n    return tokens[:-1]\n",
    "Collecting requests\n  Downloading https://files.example.org/packages/requests-2.32.3-py3-none-any.whl (64 kB)\n",
    "tests/test_store.py::test_reads_back PASSED\ntests/test_store.py::test_missing_key FAILED\n",
    '{"analysis": "The build passes now.", "commands": [{"keystrokes": "make test\\n", "duration": 5.0}]}\n',
    "drwxr-xr-x 2 root root 4096 Jun  1 10:15 build\n-rw-r--r-- 1 root root 1873 Jun  1 10:15 setup.py\n",
)
CODE = '    token = next_token(stream)\n    client = Client(api_key=os.environ["API_KEY"], password=password)\n'


def trial(luck, planted):
    steps = [
        {
            "step_id": turn,
            "message": "".join(luck.choices(PROSE, k=12)) + CODE * (luck.random() < 0.1),
            "metrics": {"prompt_tokens": luck.randrange(30_000), "completion_tokens": luck.randrange(900)},
        }
        for turn in range(TURNS)
    ]
    steps[-1]["message"] += planted
    return json.dumps({"task_name": f"task-{luck.randbytes(12).hex()}", "steps": steps}, indent=2)


def timed(command):
    """CPU time, which a busy machine disturbs least."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    out = subprocess.run(command, capture_output=True).stdout
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, out


def measure(work):
    folder = work / "scanned"
    luck = random.Random(0)
    folder.mkdir()
    os.link(gigabyte_log(work, megabytes=LOG_MEGABYTES), folder / "job.out")
    for index in range(TRIALS):
        (folder / f"trial-{index}").mkdir()
        planted = "" if index % 400 else "hf_" + luck.randbytes(17).hex()
        (folder / f"trial-{index}" / "trajectory.json").write_text(trial(luck, planted))
    megabytes = sum(path.stat().st_size for path in folder.rglob("*.*")) / 1e6
    greps = []
    scans = []
    for _ in range(RUNS):
        greps.append(timed(["grep", "-rIE", GREP, folder])[0])
        wait, out = timed([*RLCONSOLE, "scan", "--json", folder])
        assert len(json.loads(out)["findings"]) == TRIALS // 400
        scans.append(wait)
    grep = statistics.median(greps)
    scan = statistics.median(scans)
    yield (
        f"`scan` on {megabytes:.0f} MB: a log and {TRIALS:,} traces",
        f"{scan:.2f} s of CPU, {scan / grep:.1f} times `grep -rIE` ({grep:.2f} s)",
        "4 times",
        scan <= 4 * grep,
    )
