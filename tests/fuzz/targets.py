"""Every parser, with sound inputs to start from and the one error that it may raise."""

import json
import struct
import zlib
from collections.abc import Callable
from dataclasses import asdict
from typing import NamedTuple

import yaml

from rlconsole import secrets, text
from rlconsole.cleanup.request import CleanupRequest
from rlconsole.cleanup.state import journal
from rlconsole.cleanup.traces.harbor_trial import read_trial
from rlconsole.cluster import quota
from rlconsole.cluster.host import nvidia_smi
from rlconsole.cluster.slurm import parse as records
from rlconsole.cluster.slurm import resources
from rlconsole.cluster.slurm.scripts import log_paths
from rlconsole.config import contracts, recipes
from rlconsole.config.clusters import load_clusters
from rlconsole.config.formats.foreign_files import parsed
from rlconsole.config.parts.ledger import LedgerSettings
from rlconsole.config.settings import load_config
from rlconsole.config.themes import load_themes
from rlconsole.demo.trials import write_trial
from rlconsole.errors import UserError
from rlconsole.fleet.ingest.scanner import take_rows
from rlconsole.fleet.params import values
from rlconsole.ledger import archive, edits, files
from rlconsole.ledger.markdown import Document
from rlconsole.ledger.reconcile import reconcile
from rlconsole.lint import demo_buffer, overrides, script
from rlconsole.lint.demo_repair import repair
from rlconsole.probe import wire
from rlconsole.probe.logs.scan import scan, select
from rlconsole.probe.metrics import records as binary
from rlconsole.probe.wire import to_text
from rlconsole.redaction.redactor import Redactor
from rlconsole.results.benchmark import printed_numbers
from rlconsole.storage.metric_source import Source
from rlconsole.storage.point_codec import update_after_read
from rlconsole.trainers.catalog import BUILT_IN, load_catalog
from rlconsole.trainers.layouts import hydra
from rlconsole.trainers.parsing.facts import Facts
from rlconsole.trainers.parsing.state import ParseState, find_trainer
from tests.fuzz import seeds
from tests.support import ROOT, ledgers
from tests.support.attempts import job
from tests.support.runs import demo_buffers
from tests.support.runs.saved_files import EVENTS, as_event, saved
from tests.support.texts import field_logs, hydra_configs, job_scripts

REPLY = {"offset": 1, "fingerprint": 0, "size": 1, "mtime": 1e9, "more": False}


class Target(NamedTuple):
    parse: Callable
    seeds: list
    refusal: tuple | type = ()
    dump: Callable = lambda data: json.dumps(data).encode()


def of_text(parse, texts, refusal=()):
    encoded = [one.encode() if isinstance(one, str) else one for one in texts]
    return Target(lambda data, _: parse(to_text(data)), encoded, refusal)


def of_yaml(name, load, sources):
    def parse(data, folder):
        saved(folder / name, data)
        load(folder)

    found = [yaml.safe_load(one if isinstance(one, str) else one.read_text()) for one in sources]
    return Target(parse, found, UserError, lambda data: yaml.safe_dump(data, sort_keys=False).encode())


def slurm(fields, parse):
    def read(output):
        try:
            rows = records.split_rows(output.replace("\x1f", records.DELIMITER), fields)
        except ValueError:
            return
        records.join_requeues([parse(row) for row in rows])

    return of_text(read, ["".join(f"{seeds.SLURM[field]}\x1f" for field in fields) + "\n"])


FIELD_SHAPES = {
    "trl": [field_logs.trl, field_logs.swift],
    "slime": [field_logs.slime],
    "sb3": [field_logs.sb3],
    "generic": [field_logs.as_dict, field_logs.easy_r1, field_logs.pufferlib, field_logs.tianshou],
}


def log(name, texts, catalog=BUILT_IN):
    def parse(data, _):
        digest = ParseState(Facts(name))
        markers = digest.bulk_markers(catalog) + digest.edge_markers(catalog)
        select(data, len(data), [{key: value for key, value in asdict(one).items() if value} for one in markers], {})
        whole, _, tail = to_text(data).rpartition("\n")
        find_trainer([(0, whole)], catalog)
        found = digest.read([(0, whole)], 1e9, catalog)
        facts, provisional = digest.preview((len(whole), tail), 1e9, catalog)
        update_after_read(Source("", "a.log"), REPLY, digest, facts, found, provisional, catalog)

    return Target(parse, [one.encode() for one in texts])


def record_file(read, frame, bodies):
    """Damage behind a sound checksum reaches further than damage to the file."""

    def parse(data, _):
        for content in (data, frame(data[:30_000])):
            rows, used, damaged = read(content, 0, len(content))
            assert used >= 0
            take_rows(
                Source("", "a.wandb"), REPLY | json.loads(json.dumps({"rows": rows, "damaged": damaged})), BUILT_IN
            )

    return Target(parse, bodies)


def table(name, texts):
    def parse(data, folder):
        source = Source("", str(saved(folder / name, data)))
        (reply,) = scan(5, [{"path": source.path, "format": source.kind, "seen": None, **asdict(source.cursor)}], [])
        if "error" not in reply:
            take_rows(source, reply, BUILT_IN)

    return Target(parse, [text.encode() for text in texts])


def as_chunk(body):
    return b":W&B\xe1\xbe\0" + struct.pack("<IHB", zlib.crc32(b"\1" + body), len(body), 1) + body


def frames(data, _):
    body = zlib.compress(data)
    for stream in (data, b"MARK" + struct.pack(">I", len(body)) + body):
        assert all(isinstance(one, dict) for one in wire.Unpacker(b"MARK").feed(stream))


def ledger(content):
    documents = [Document(name, content) for name in (files.RUNNING, files.DONE, files.LATEST)]
    documents[0].check(files.RUNNING)
    read = files.Ledger(files.Place(None, "/ledger", LedgerSettings()), *documents, frozenset())
    edited = edits.apply(read, reconcile(read, ledgers.VIEWS).changes, lambda _: archive.Details())
    for document in edited + edits.promote(read, "flat", {"checkpoint": "c", "benchmark": "b"}):
        document.patch()


def buffer(metadata, index):
    demo_buffer.check(metadata, index, demo_buffers.FILES)
    repair(metadata, index, demo_buffers.FILES)


def trial_file(home, name):
    trial, redactor = write_trial(home / name.replace("/", "-"), 1), Redactor()

    def parse(data, _):
        saved(trial / name, data)
        read_trial(trial, redactor)

    return Target(parse, [json.loads((trial / name).read_text())])


def journal_lines(content):
    status = journal.fold(content, "journal")
    return status.cleaned, status.failure, status.question and journal.answer_name(status.question)


def launch(line):
    arguments = hydra.parse_arguments(line)
    return hydra.config_text(arguments), [hydra.listed(one) for one in arguments.values()]


def targets(home):
    saved(home / "own" / "trainers" / "mine.yaml", seeds.TRAINER.encode())
    meta, top, base = demo_buffers.META, demo_buffers.TOP, yaml.safe_load(hydra_configs.BASE)
    request = journal.record_text(request=asdict(CleanupRequest("/runs/a")))
    shipped = [recipes.PRESETS / f"{name}.yaml" for name in ("script", "moleworks-smoke", "moleworks-brev")]
    sacct = [*records.SACCT_FIELDS, *records.NEWER_SACCT_FIELDS]
    return {
        "squeue": slurm(records.SQUEUE_FIELDS, records.from_squeue),
        "sacct": slurm(sacct, records.from_sacct),
        "sinfo": of_text(resources.parse_capacity, ["g1|gpu*|mix|gpu:a100:4(S:0-1)|gpu:a100:1(IDX:0)|\n"]),
        "efficiency": of_text(resources.parse_efficiency, ["1|60|4|1:02.5|||mem=8G|8Gn\n1.batch|60|4|0:01|1.5G|1||"]),
        "nvidia-smi": of_text(
            lambda out: nvidia_smi.capacity(nvidia_smi.parse(out, out)), ["0, GPU-a, 12, A100\nGPU-a, 77\n"]
        ),
        "log-paths": of_text(lambda out: log_paths.guess(job(1, submit_line=out[:80]), out), seeds.BATCH),
        "quota": of_text(lambda out: list(map(str, quota.quotas_in(out))), ["  /home 990* 1000 2000 6days 5 0 0 -\n"]),
        "time-spans": of_text(lambda out: (text.parse_span(out), records.parse_duration(out)), ["1h30m", "1-02:03:04"]),
        **{name: log(name, texts) for name, texts in seeds.LOGS.items()},
        **{
            name: log(name, [shape(1, 0.5) + field_logs.bar(2, 9) + shape(2, 0.5) for shape in shapes])
            for name, shapes in FIELD_SHAPES.items()
        },
        "own-trainer": log("mine", ["update 3/9 return=1,000.5 took 2.5s\nloss: 1e-3\n"], load_catalog(home / "own")),
        "tensorboard": record_file(binary.read_events, as_event, [*EVENTS, *map(as_event, EVENTS)]),
        "csv": table("a.csv", ['step,reward,note\n1,0.5,"a\nb"\n2,1e3,c\n', "r;l\n0,5;9\n", "1,2\n3,4\n"]),
        "json": table("a.json", ['{"rows": [{"step": 1, "a": {"return": 2}}]}', '{"step": [1], "score": [3]}']),
        "json-lines": table("a.jsonl", ['{"step/steps": "1/2", "name": "reward", "value": 1}\n{"epoch": NaN}\n']),
        "wandb": record_file(binary.read_wandb, as_chunk, [*seeds.WANDB, *map(as_chunk, seeds.WANDB)]),
        "wandb-about": Target(
            lambda data, _: binary.read_wandb(as_chunk(data[:30_000]), 0, 1 << 20, binary.about_run), seeds.WANDB
        ),
        "wire": Target(frames, [b"banner\n" + wire.pack(b"MARK", {"id": 1}) * 2, {"id": 1, "result": ["a"]}]),
        "config": of_yaml("config.yaml", load_config, [seeds.CONFIG]),
        "cluster": of_yaml(
            "cluster_configs/a.yaml", load_clusters, [seeds.HOST, *sorted(ROOT.glob("cluster_configs/*"))]
        ),
        "theme": of_yaml("themes/a.yaml", load_themes, [ROOT / "themes" / "dark.yaml"]),
        "contract": of_yaml("contracts/a.yaml", contracts.load_contracts, sorted(contracts.PRESETS.iterdir())),
        "trainer": of_yaml("trainers/a.yaml", load_catalog, [seeds.TRAINER]),
        "recipe": of_yaml("recipes/a.yaml", lambda folder: recipes.load_recipe(folder, "a"), shipped),
        "run-config": of_text(lambda out: values.flat(parsed("a.yaml", out)), [seeds.CONFIG]),
        "ledger": of_text(ledger, [ledgers.RUNNING, ledgers.DONE], UserError),
        "script": of_text(script.check, [job_scripts.CORRECT, job_scripts.BROKEN, seeds.SCRIPT]),
        "overrides": of_text(lambda out: overrides.check(base, out.split(" ")), [seeds.OVERRIDES]),
        "buffer-metadata": of_text(lambda out: buffer(out, json.dumps(top)), [meta]),
        "buffer-index": of_text(lambda out: buffer(json.dumps(meta), out), [top, demo_buffers.BARE]),
        "journal": of_text(journal_lines, [seeds.JOURNAL], UserError)._replace(
            dump=lambda events: "\n".join(map(json.dumps, events if isinstance(events, list) else [events])).encode()
        ),
        "request": of_text(lambda out: journal.parse_request(out, "request"), [json.loads(request)], UserError),
        "trial-result": trial_file(home, "result.json"),
        "trajectory": trial_file(home, "agent/trajectory.json"),
        "launch-line": of_text(launch, [seeds.LAUNCH]),
        "benchmark": of_text(printed_numbers, ['success rate: 93.5%\n{"full": 0.5, "ends": {"a": 1}}\nloss = 1e-3\n']),
        "secrets": of_text(lambda out: (secrets.found_in(out), text.plain(out), text.inert(out)), seeds.SECRETS),
    }
