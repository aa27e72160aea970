"""Rollouts, written as each trainer writes them."""

import json

import pyarrow
import pyarrow.parquet

QUESTIONS = ("What is 2 + 2?", "What is 3 * 3?")


def answers(step):
    """(prompt, response, reward): two answers to each question."""
    return [
        (QUESTIONS[0], f"It is 5, at step {step}.", 0.0),
        (QUESTIONS[0], f"It is 4, at step {step}, I am sure.", 1.0),
        (QUESTIONS[1], "Nine", 0.75),
        (QUESTIONS[1], "Six, or thereabouts", 0.25),
    ]


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return path


def write_parquet(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, **options)
    return path


def verl(folder, step, said=None):
    rows = [
        {"input": prompt, "output": response, "gts": "4", "score": reward, "step": step}
        for prompt, response, reward in said or answers(step)
    ]
    return write_lines(folder / "rollouts" / f"{step}.jsonl", rows)


def trl(folder, step):
    rows = [
        {"step": step, "prompt": prompt, "completion": response, "right": reward - 1, "tidy": 1.0, "advantage": 9.5}
        for prompt, response, reward in answers(step)
    ]
    return write_parquet(folder / "completions" / f"completions_{step:05}.parquet", rows)


def trl_chat(folder, step):
    rows = [
        {
            "step": step,
            "prompt": [{"role": "user", "content": prompt}],
            "completion": [{"role": "assistant", "content": response}],
            "reward_func": reward,
            "skipped": None,
            "advantage": -1.0,
        }
        for prompt, response, reward in answers(step)
    ]
    return write_parquet(folder / "completions" / f"completions_{step:05}.parquet", rows)


def swift(folder, step):
    prompts, responses, rewards = zip(*answers(step), strict=True)
    row = {"step": [str(step)] * 4, "prompt": prompts, "completion": responses, "Acc": rewards, "advantages": [2.0] * 4}
    folder.mkdir(exist_ok=True)
    with (folder / "completions.jsonl").open("a") as file:
        file.write(json.dumps(row) + "\n")
    return folder / "completions.jsonl"


def nemo_rl(folder, step):
    rows = [
        {"content": [[prompt, response, "Environment: noted"]], "rewards": [reward], "token_ids": [[1] * 50], "idx": 0}
        for prompt, response, reward in answers(step)
    ]
    return write_lines(folder / f"train_data_step{step}.jsonl", rows)


def skyrl(folder, step):
    place = folder / "exports" / "dumped_evals" / f"global_step_{step}_evals"
    write_lines(place / "aggregated_results.jsonl", [{"eval/all/avg_score": 0.5}])
    rows = [
        {"input_prompt": prompt, "output_response": response, "score": [0.0, 0.0, reward], "stop_reason": "stop"}
        for prompt, response, reward in answers(step)
    ]
    return write_lines(place / "openai_gsm8k.jsonl", rows)


def areal(folder, step):
    rows = [{"prompt": prompt, "completion": response, "reward": reward} for prompt, response, reward in answers(step)]
    return write_lines(folder / "rollout" / str(step - 1) / "17.jsonl", rows)
