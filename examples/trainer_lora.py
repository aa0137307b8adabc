"""NewtonCG under Hugging Face's Trainer, tuning LoRA adapters.

Needs `pip install transformers accelerate peft`. So that nothing is downloaded, the model is a
tiny Llama with random weights, and it learns to count. Put `from_pretrained` in its place.
"""

import tempfile

import torch
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

from newtoncg import NewtonCG

torch.manual_seed(0)
sequences = (torch.randint(16, (512, 1)) + torch.arange(8)) % 16
rows = [{"input_ids": ids, "labels": ids} for ids in sequences]

config = LlamaConfig(
    vocab_size=16,
    hidden_size=32,
    intermediate_size=64,
    num_hidden_layers=1,
    num_attention_heads=2,
    initializer_range=0.2,
)
lora = LoraConfig(task_type="CAUSAL_LM", r=8, target_modules="all-linear")
model = get_peft_model(LlamaForCausalLM(config), lora)

with tempfile.TemporaryDirectory() as folder:
    trainer = Trainer(
        model=model,
        # No learning_rate: the Trainer's schedule acts on NewtonCG's own factor of 1.
        args=TrainingArguments(folder, num_train_epochs=1, per_device_train_batch_size=16),
        train_dataset=rows[16:],
        eval_dataset=rows[:16],
        optimizers=(NewtonCG(model), None),
    )
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    print(f"held-out loss: {before:.3f} -> {trainer.evaluate()['eval_loss']:.3f}")
