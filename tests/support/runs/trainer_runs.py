"""Finished runs in the shapes that the trainers leave, each with a reward that peaks at step 20."""

import collections
import io
import json
import pickle
import pprint
import struct
import zipfile

import yaml

STEPS = (10, 20, 30)
BASE = "Qwen/Qwen3-8B"
MOMENT = b"moment!!"
TOKENIZER = {"tokenizer.json": "{}", "tokenizer_config.json": "{}"}


def reward(step):
    return round(0.9 - abs(step - 19) / 50, 3)


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def safetensors(value):
    header = json.dumps({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}).encode()
    return struct.pack("<Q", len(header)) + header + struct.pack("<2f", value, 1)


def export(place, step):
    files = {"model.safetensors": safetensors(step), "config.json": "{}", **TOKENIZER}
    return {f"{place}/{name}": content for name, content in files.items()}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def torch_saved(value):
    """As torch.save writes it, with bytes for tensors."""
    storages = {}

    class Pickler(pickle.Pickler):
        def persistent_id(self, item):
            if isinstance(item, bytes):
                return "storage", collections.Counter, storages.setdefault(item, str(len(storages))), "cpu", len(item)
            return None

    Pickler(buffer := io.BytesIO(), 2).dump(value)
    return zipped({"a/data.pkl": buffer.getvalue(), **{f"a/data/{key}": data for data, key in storages.items()}})


def torch_loaded(data):
    """Only for what `torch_saved` has made in these tests."""
    archive = zipfile.ZipFile(io.BytesIO(data))

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, identity):
            return archive.read(f"a/data/{identity[2]}")

    return Unpickler(archive.open("a/data.pkl")).load()


def optimizer():
    return {"state": {0: {"step": b"count", "exp_avg": MOMENT}}, "param_groups": [{"lr": 0.001, "params": [0]}]}


class GRPOConfig:
    def __init__(self):
        self.learning_rate = 1e-06
        self.num_generations = 8
        self.hub_token = "hf_" + "Zq7" * 12


def verl(folder, exported=STEPS):
    config = {
        "actor_rollout_ref": {"actor": {"optim": {"lr": 1e-06}}, "model": {"path": BASE}, "rollout": {"n": 5}},
        "algorithm": {"adv_estimator": "grpo"},
        "data": {"train_files": "gsm8k/train.parquet"},
        "trainer": {"default_local_dir": str(folder), "rollout_data_dir": f"{folder}/rollouts"},
    }
    lines = pprint.pformat(config, width=60).splitlines()
    files = {"latest_checkpointed_iteration.txt": "30"}
    for step in range(1, 31):
        validation = f" - val-core/gsm8k/acc/mean@1:{step / 100}" if step in STEPS else ""
        lines.append(f"step:{step} - critic/score/mean:{reward(step)}{validation} - training/global_step:{step}")
        rows = ({"input": f"Question {step}", "output": f"Answer {n}", "score": n, "gts": "7"} for n in (0, 1))
        files[f"rollouts/{step}.jsonl"] = "".join(json.dumps(row) + "\n" for row in rows)
    files["logs/train-41.out"] = "".join(f"(TaskRunner pid=7) {line}\n" for line in lines)
    for step in STEPS:
        actor = f"global_step_{step}/actor"
        files |= {f"{actor}/{kind}_world_size_1_rank_0.pt": MOMENT for kind in ("model", "optim", "extra_state")}
        files |= export(f"{actor}/huggingface", step)
        if step not in exported:
            del files[f"{actor}/huggingface/model.safetensors"]
    return write(folder, files)


def trl(folder, *, lora=False):
    files = {}
    for step in STEPS:
        place = f"checkpoint-{step}"
        history = [{"step": n, "loss": 0.1, "reward": reward(n), "reward_std": 0.1} for n in range(1, step + 1)]
        state = {"global_step": step, "max_steps": 30, "log_history": history}
        own = {"trainer_state.json": json.dumps(state, indent=1), "training_args.bin": torch_saved(GRPOConfig())}
        own |= dict.fromkeys(("optimizer.pt", "scheduler.pt", "rng_state.pth"), MOMENT)
        if lora:
            own |= TOKENIZER | {
                "adapter_model.safetensors": safetensors(step),
                "README.md": "[More Information Needed]",
            }
            own["adapter_config.json"] = json.dumps({"base_model_name_or_path": BASE})
        else:
            files |= export(place, step)
        files |= {f"{place}/{name}": content for name, content in own.items()}
    return write(folder, files | {"README.md": f"---\nbase_model: {BASE}\n---\n"})


def openrlhf(folder, exported=STEPS):
    lines = [f"+ python -m openrlhf.cli.train_ppo_ray --pretrain {BASE} --advantage_estimator rloo --bf16"]
    lines += [f"✨ Global step {step}: {{'reward': {reward(step)}}}" for step in range(1, 31)]
    files = {"train-41.out": "\n".join(lines) + "\n"}
    for step in STEPS:
        files[f"ckpt/_actor/global_step{step}/mp_rank_00_model_states.pt"] = MOMENT
        files |= export(f"ckpt/global_step{step}_hf", step) if step in exported else {}
    return write(folder, files)


def nemo_rl(folder, exported=STEPS):
    block = "========================= Step {}/30 =========================\n📊 Training Results:\n  • Avg Reward: {}\n"
    timing = "⏱️  Timing:\n  • Total step time: 2.00s\n\n"
    files = {"train-41.out": "".join(block.format(step, reward(step)) + timing for step in range(1, 31))}
    for step in STEPS:
        files[f"step_{step}/config.yaml"] = yaml.safe_dump({"policy": {"model_name": BASE}, "grpo": {"seed": 1}})
        files[f"step_{step}/policy/optimizer/__0_0.distcp"] = MOMENT
        files[f"step_{step}/policy/weights/__0_0.distcp"] = MOMENT
        files |= {f"step_{step}/policy/tokenizer/{name}": text for name, text in TOKENIZER.items()}
        if step in exported:
            model = f"step_{step}/policy/weights/model/consolidated"
            files |= {f"{model}/model.safetensors": safetensors(step), f"{model}/config.json": "{}"}
    return write(folder, files)


def rlinf(folder, exported=STEPS):
    files = {"metrics.csv": "step,env/return\n" + "".join(f"{step},{reward(step)}\n" for step in range(1, 31))}
    files["tensorboard/config.yaml"] = "algorithm: {adv_type: gae, gamma: 0.99}\n"
    for step in STEPS:
        actor = f"pick/checkpoints/global_step_{step}/actor"
        files[f"{actor}/dcp_checkpoint/__0_0.distcp"] = MOMENT
        if step in exported:
            files[f"{actor}/model_state_dict/full_weights.pt"] = torch_saved({"w": b"weights %d" % step})
    return write(folder, files)


def rsl_rl(folder):
    block = "{0}\n  Learning iteration {1}/31\n\n  Mean reward: {2}\n  Iteration time: 1.00s\n  ETA: 00:00:01\n\n"
    files = {"train-41.out": "".join(block.format("#" * 80, step, reward(step)) for step in range(31))}
    files["params/agent.yaml"] = "algorithm: {class_name: PPO, gamma: 0.99}\nshape: !!python/tuple [1, 2]\n"
    for step in STEPS:
        saved = {"model_state_dict": {"w": b"weights"}, "optimizer_state_dict": optimizer(), "iter": step}
        files[f"model_{step}.pt"] = torch_saved(saved)
    return write(folder, files)


def sb3(folder):
    rows = "".join(f"{step},{reward(step)}\n" for step in range(1, 31))
    files = {"progress.csv": f"time/total_timesteps,rollout/ep_rew_mean\n{rows}"}
    for step in STEPS:
        members = {"data": json.dumps({"n_epochs": 4, "gamma": 0.99}), "policy.pth": torch_saved({"w": b"weights"})}
        files[f"checkpoints/ppo_{step}_steps.zip"] = zipped(
            members | {"policy.optimizer.pth": torch_saved(optimizer())}
        )
        files[f"checkpoints/ppo_vecnormalize_{step}_steps.pkl"] = "statistics"
    return write(folder, files)
