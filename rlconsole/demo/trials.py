"""A made-up Harbor trial, in the shape that the Terminus 2 agent writes."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

TASKS = ("fix-log-rotation", "parse-sensor-csv", "repair-makefile", "shrink-docker-image", "untangle-git-history")
MODEL = "Qwen3-8B"


def _steps(task: str, turns: int, says: str) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = [{"source": "user", "message": f"Solve the task {task} in /app, using the terminal."}]
    for turn in range(turns):
        command = f"make check-{turn}"
        call = {"function_name": "bash_command", "arguments": {"keystrokes": f"{command}\n", "duration": 1.0}}
        # The first observation, because the last one is not exported.
        screen = f"/app$ {command}\n{says if says and not turn else 'ok'}\n/app$"
        steps.append(
            {
                "source": "agent",
                "model_name": MODEL,
                "reasoning_content": f"Check {turn} has not run yet.",
                "message": f"I will run check {turn}.",
                "tool_calls": [{"tool_call_id": f"call_{turn}_1", **call}],
                "observation": {"results": [{"content": screen}]},
                "metrics": {"prompt_tokens": 900 + 150 * turn, "completion_tokens": 60},
            }
        )
    return steps


def write_trial(folder: Path, number: int, *, turns: int = 3, reward: float | None = 1.0, says: str = "") -> Path:
    """Without a reward, the trial ends in an exception. `says` reaches the dataset if there are two turns or more."""
    task = TASKS[number % len(TASKS)]
    digest = hashlib.sha256(str(number).encode()).hexdigest()
    trial = folder / f"{task}__{number:07}"
    start = datetime(2026, 6, 1, 10, tzinfo=UTC) + timedelta(seconds=number)

    def at(seconds: int) -> str:
        return f"{start + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S.%fZ}"

    end = 20 + 12 * turns
    agent = {"name": "terminus-2", "model_name": MODEL}
    config = {"trial_name": trial.name, "agent": agent, "job_id": "6f1d2c3e-0000-4000-8000-5a7b9c0d1e2f"}
    failure = {"exception_type": "RewardFileNotFoundError", "exception_message": "No reward file was found."}
    result = {
        "id": digest[:32],
        "task_name": task,
        "trial_name": trial.name,
        "config": config,
        "agent_info": {"name": "terminus-2", "model_info": {"name": MODEL, "provider": "hosted_vllm"}},
        "agent_result": {
            "n_input_tokens": sum(900 + 150 * turn for turn in range(turns)),
            "n_output_tokens": 60 * turns,
            "metadata": {"n_episodes": turns, "summarization_count": 0},
        },
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": failure if reward is None else None,
        "started_at": at(0),
        "finished_at": at(end + 5),
        "agent_execution": {"started_at": at(20), "finished_at": at(end)},
        "verifier": {"started_at": at(end), "finished_at": at(end + 5)},
    }
    steps = [
        {"step_id": index + 1, "timestamp": at(20 + 12 * index), **step}
        for index, step in enumerate(_steps(task, turns, says))
    ]
    trajectory = {"schema_version": "ATIF-v1.6", "session_id": digest[32:], "agent": agent, "steps": steps}
    files = {
        "config.json": json.dumps(config, indent=4),
        "result.json": json.dumps(result, indent=4),
        "agent/trajectory.json": json.dumps(trajectory, indent=2),
        "verifier/test-stdout.txt": "1 passed\n" if reward else "1 failed\n",
    } | ({} if reward is None else {"verifier/reward.txt": f"{reward}\n"})
    for name, text in files.items():
        (trial / name).parent.mkdir(parents=True, exist_ok=True)
        (trial / name).write_text(text)
    return trial
