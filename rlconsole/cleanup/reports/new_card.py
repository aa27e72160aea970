"""The card that a model gets if it has none: what it is, how it was trained, how good it is, and how to load it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

import yaml

from rlconsole.cleanup.plan import CleanupPlan
from rlconsole.cluster.job import Job
from rlconsole.secrets import mask
from rlconsole.text import duration, inert, number, plural
from rlconsole.trainers.layouts.publishable import ModelFacts
from rlconsole.verdicts.waste import gpus_of

MAX_SCORES = 20
MAX_VALUE = 80
_TOKENIZER = 'tokenizer = AutoTokenizer.from_pretrained("{tokenizer}")'
LOADING = {
    "transformers": (
        "from transformers import AutoModelForCausalLM, AutoTokenizer\n\n"
        f'model = AutoModelForCausalLM.from_pretrained("{{repo}}")\n{_TOKENIZER}'
    ),
    "peft": (
        "from peft import AutoPeftModelForCausalLM\nfrom transformers import AutoTokenizer\n\n"
        f'model = AutoPeftModelForCausalLM.from_pretrained("{{repo}}")\n{_TOKENIZER}'
    ),
}
DOWNLOADING = 'from huggingface_hub import snapshot_download\n\nfolder = snapshot_download("{repo}")'


@dataclass(frozen=True)
class Training:
    """What a card says beyond the plan."""

    trainer: str
    title: str
    model: ModelFacts
    files: Sequence[str]
    weights: str
    """The first file of weights."""
    scores: Mapping[str, tuple[int, float]]
    """Each evaluation's last value up to the chosen step, with its step."""
    jobs: Sequence[Job]
    """Those that accounting remembers."""
    job_count: int
    seconds: float | None
    """The time that the steps took, by the logs."""


def _table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(titles)} |", "|---" * len(titles) + "|"]
    return "\n".join([*lines, *(f"| {' | '.join(map(inert, row))} |" for row in rows)])


def _metadata(plan: CleanupPlan, training: Training) -> str:
    model = training.model
    relation = "adapter" if model.library == "peft" else "finetune"
    tags = ["reinforcement-learning", training.trainer, model.algorithm.lower()]
    fields = {
        "base_model": plan.base_model,
        "base_model_relation": plan.base_model and relation,
        "datasets": list(plan.datasets),
        "library_name": model.library,
        "license": plan.license,
        "pipeline_tag": "text-generation" if model.library in LOADING else "reinforcement-learning",
        "tags": list(dict.fromkeys(filter(None, tags))),
    }
    return f"---\n{yaml.safe_dump({key: value for key, value in fields.items() if value}, sort_keys=False)}---"


def _summary(plan: CleanupPlan, training: Training) -> str:
    subject = (
        f"`{plan.base_model}`" if plan.base_model else "A model" if training.model.library in LOADING else "A policy"
    )
    if training.model.library == "peft":
        subject = f"An adapter for `{plan.base_model}`" if plan.base_model else "An adapter"
    method = training.model.algorithm or "reinforcement learning"
    data = f", on {', '.join(f'`{name}`' for name in plan.datasets)}" if plan.datasets else ""
    return f"{subject} after {plan.step} steps of {method} with {training.title}{data}."


def _loading(plan: CleanupPlan, training: Training) -> str:
    model = training.model
    code = model.load or LOADING.get(model.library, DOWNLOADING)
    if "{algorithm}" in code and not model.algorithm.isidentifier():
        code = DOWNLOADING
    has_tokenizer = any(name.startswith(("tokenizer", "vocab")) for name in training.files)
    tokenizer = plan.model_repo if has_tokenizer or not plan.base_model else plan.base_model
    file = re.sub(r"[^\w .,+=@()-]", "?", training.weights)
    filled = code.format(repo=plan.model_repo, file=file, algorithm=model.algorithm, tokenizer=tokenizer)
    return f"```python\n{filled.strip()}\n```"


def _why(plan: CleanupPlan) -> str:
    saved = [candidate for candidate in plan.candidates if candidate.path]
    chosen = next(candidate for candidate in saved if candidate.step == plan.step)
    eligible = plural(sum(candidate.passed_over is None for candidate in saved), "eligible checkpoint")
    smoothed = "the reward's exponential moving average (EMA) over five steps"
    if len(saved) == 1:
        return f"Step {plan.step} is the only checkpoint that the run left."
    if plan.is_step_given:
        there = f" There, {smoothed} was {number(chosen.ema)}." if chosen.ema is not None else ""
        return f"Step {plan.step} was chosen by hand, from {plural(len(saved), 'checkpoint')}.{there}"
    if plan.by:
        return f"Step {plan.step} has the best {inert(plan.by)} of the run's {eligible}: {number(chosen.score)}."
    return f"Of the run's {eligible}, step {plan.step} is where {smoothed} is highest: {number(chosen.ema)}."


def _evaluation(training: Training) -> str:
    rows = [(key, number(value), step) for key, (step, value) in training.scores.items()][:MAX_SCORES]
    return _table(("Metric", "Score", "At step"), rows) if rows else "The run logged no evaluation up to this step."


def _compute(training: Training) -> str:
    """Of the whole run, which may have gone on after this step."""
    timed = [(job, job.ended - job.started) for job in training.jobs if job.started and job.ended]
    if not timed:
        return f"{duration(training.seconds)} of training steps" if training.seconds else "not recorded"
    said = f"{duration(sum(seconds for _, seconds in timed))} in {plural(len(timed), 'Slurm job')}"
    if gpu_seconds := sum(gpus_of(job) * seconds for job, seconds in timed):
        kinds = " and ".join(
            dict.fromkeys(filter(None, (job.gpus.removesuffix(" a node").partition(" ")[2] for job, _ in timed)))
        )
        said = f"{number(gpu_seconds / 3600)} GPU-hours{f' on {kinds}' if kinds else ''} over {said}"
    return said if len({job.raw_id for job, _ in timed}) >= training.job_count else f"at least {said}"


def _settings(training: Training) -> str:
    model = training.model
    rows = {"Trainer": training.title, "Algorithm": model.algorithm, **model.settings, "Compute": _compute(training)}
    return _table(("Setting", "Value"), [(label, mask(value)[:MAX_VALUE]) for label, value in rows.items() if value])


def new_card(plan: CleanupPlan, training: Training) -> str:
    records = "The run's logs and metrics are in `training_logs/`"
    records += ", and its whole config is `rl_config.yaml`." if plan.config_from else "."
    if plan.wandb_url:
        records += f" It is also on Weights & Biases: <{quote(plan.wandb_url, safe=':/%')}>"
    blocks = [
        _metadata(plan, training),
        f"# `{plan.model_repo}`",
        _summary(plan, training),
        *("## How to load it", _loading(plan, training)),
        *("## Training", _settings(training), records),
        *("## This checkpoint", _why(plan), "![The reward at each step](training_logs/reward_plot.png)"),
        *("## Evaluation", _evaluation(training)),
    ]
    return "\n\n".join(blocks) + "\n"
