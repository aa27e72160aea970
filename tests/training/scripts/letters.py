"""TRL's GRPO, on a model with random weights that is rewarded for writing the letter a."""

from pathlib import Path

import own_values
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed
from trl import GRPOConfig, GRPOTrainer

WORDS = ["<pad>", "<end>", *"abcdef"]
rollouts = {}


def share_of_a(prompts, completions, trainer_state, **_):
    shares = [completion.count("a") / 8 for completion in completions]
    rollouts[trainer_state.global_step + 1] = list(zip(prompts, completions, shares, strict=True))
    return shares


set_seed(0)
words = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, unk_token="<pad>"))
words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
trainer = GRPOTrainer(
    model=LlamaForCausalLM(LlamaConfig(vocab_size=len(WORDS), pad_token_id=0, eos_token_id=1, **sizes)),
    processing_class=PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<end>"),
    reward_funcs=share_of_a,
    train_dataset=Dataset.from_dict({"prompt": ["b c", "d e", "f b", "c d"] * 8}),
    args=GRPOConfig(
        output_dir="letters",
        use_cpu=True,
        bf16=False,
        learning_rate=0.01,
        max_completion_length=8,
        num_generations=4,
        max_steps=24,
        logging_steps=2,
        save_steps=6,
        log_completions=True,
    ),
)
trainer.train()
rewards = {row["step"]: row["reward"] for row in trainer.state.log_history if "loss" in row}
saved = {int(path.name.removeprefix("checkpoint-")): path for path in Path("letters").glob("checkpoint-*")}
own_values.save(trainer.state.global_step, rewards, saved, {step: rollouts[step] for step in rewards})
