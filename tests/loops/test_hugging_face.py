"""`Trainer`, PEFT and accelerate, none of them changed."""

import pytest
import torch

from newtoncg import NewtonCG
from tests.loops.kit import MLP, RNN, ROWS, assert_same, gap

transformers = pytest.importorskip("transformers")
accelerate = pytest.importorskip("accelerate")
peft = pytest.importorskip("peft")
pytestmark = pytest.mark.filterwarnings("ignore:.*pin_memory")

BY_CLASS = {"optimizer_cls_and_kwargs": (NewtonCG, {})}


def language_model(dropout=0.0):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "vocab_size": 12}
    config = transformers.LlamaConfig(
        **sizes, num_attention_heads=2, attention_dropout=dropout, initializer_range=0.2
    )
    return transformers.LlamaForCausalLM(config)


def counting():
    """Rows that count upwards. Their numbers of targets differ."""
    for row in range(4 * ROWS):
        ids = (row + torch.arange(6)) % 12
        yield {"input_ids": ids, "labels": ids.masked_fill(torch.arange(6) < row % 5, -100)}


def train(model, folder, steps=16, parts=1, optimizer=BY_CLASS, resume=None, **options):
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=steps,
        per_device_train_batch_size=ROWS // parts,
        gradient_accumulation_steps=parts,
        logging_steps=4,
        use_cpu=True,
        report_to=[],
        disable_tqdm=True,
        **{"save_strategy": "no"} | options,
    )
    rows = list(counting())
    trainer = transformers.Trainer(
        model, arguments, train_dataset=rows, eval_dataset=rows[:8], **optimizer
    )
    trainer.train(resume_from_checkpoint=resume)
    return [entry for entry in trainer.state.log_history if "loss" in entry]


def assert_fell(log, share=0.8):
    assert log[-1]["loss"] < share * log[0]["loss"]


def test_both_ways_to_hand_over_the_optimizer_agree_and_log(tmp_path):
    by_class, given = language_model(), language_model()
    log = train(by_class, tmp_path, eval_strategy="steps", eval_steps=5, warmup_steps=2)
    train(given, tmp_path, optimizer={"optimizers": (NewtonCG(given), None)}, warmup_steps=2)
    assert_fell(log)
    assert all(entry["grad_norm"] > 0 and 0.01 < entry["learning_rate"] <= 1 for entry in log)
    assert gap(by_class, given, language_model()) < 1e-2  # by class, roles come from shapes


def test_accumulation_equals_one_batch(tmp_path):
    whole, parted = language_model(), language_model()
    train(whole, tmp_path, 12)
    train(parted, tmp_path, 12, parts=4)
    assert gap(parted, whole, language_model()) < 1e-2


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    unbroken, resumed = language_model(0.1), language_model(0.1)
    options = {"steps": 12, "parts": 2, "weight_decay": 0.1}
    train(unbroken, tmp_path, save_strategy="steps", save_steps=5, **options)
    train(resumed, tmp_path, resume=str(tmp_path / "checkpoint-5"), **options)
    assert_same(resumed, unbroken)


def test_bfloat16(tmp_path):
    assert_fell(train(language_model(), tmp_path, bf16=True))


def test_lora_is_the_same_with_either_gradient_checkpointing(tmp_path):
    def adapted():
        config = peft.LoraConfig(task_type="CAUSAL_LM", r=4, target_modules="all-linear")
        return peft.get_peft_model(language_model(), config)

    def given(model):
        return {"optimizers": (NewtonCG(model), None)}

    assert_fell(train(plain := adapted(), tmp_path, 12, optimizer=given(plain)), 0.9)
    for reentrant in True, False:
        kind = {"gradient_checkpointing_kwargs": {"use_reentrant": reentrant}}
        train(
            model := adapted(), tmp_path, 12, 1, given(model), gradient_checkpointing=True, **kind
        )
        assert model.is_gradient_checkpointing
        assert gap(model, plain, adapted()) < 1e-4


@pytest.mark.parametrize("task", [MLP, RNN], ids=["mlp", "rnn"])
def test_accelerate_accumulates_every_batch(task):
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    accelerator, model = (
        accelerate.Accelerator(cpu=True, gradient_accumulation_steps=4),
        task.model(),
    )
    model, optimizer = accelerator.prepare(model, NewtonCG(model))
    for step in range(5):
        for start in range(0, ROWS, ROWS // 4):
            with accelerator.accumulate(model):
                accelerator.backward(task.loss(model, step, slice(start, start + ROWS // 4)))
                optimizer.step()
                optimizer.zero_grad()
    assert gap(model, task.trained(5), task.model()) < 1e-3
