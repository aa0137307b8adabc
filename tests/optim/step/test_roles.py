"""Roles and pretrained weights, as found from a model and from its bare parameters."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import NewtonCG
from newtoncg.optim.step.roles import survey

transformers = pytest.importorskip("transformers")
peft = pytest.importorskip("peft")


def stock(kind, head="CausalLM", **options):
    sizes = {"vocab_size": 300, "hidden_size": 48, "num_hidden_layers": 2, "num_labels": 5}
    sizes |= {"num_attention_heads": 2, "max_position_embeddings": 40, "intermediate_size": 100}
    config = transformers.AutoConfig.for_model(kind, **sizes | options)
    return getattr(transformers, f"AutoModelFor{head}").from_config(config)


def pretrain(model, spare="classifier"):
    """Plant what training leaves in a matrix: a few strong directions."""
    for name, weight in model.named_parameters():
        if weight.ndim == 2 and spare not in name:
            weight.data += torch.randn(len(weight), 3) @ torch.randn(3, weight.shape[1]) / 60
    return model


def adapted(model):
    return peft.get_peft_model(model, peft.LoraConfig(r=4, target_modules=["q_proj", "up_proj"]))


def trainers_groups(model):
    trained = [param for param in model.parameters() if param.requires_grad]
    return [{"params": [p for p in trained if (p.ndim > 1) == decays]} for decays in (True, False)]


def found(model, form):
    whole = [{"params": list(model.parameters())}]
    groups = trainers_groups(model) if form == "groups" else whole
    each = survey(groups, model if form == "model" else None, None)
    return {name: each[p] for name, p in model.named_parameters() if p.requires_grad}


forms = pytest.mark.parametrize("form", ["model", "bare", "groups"])


@forms
@pytest.mark.parametrize(
    ("build", "others"),
    [
        (lambda: stock("gpt2"), {"wte": "embedding", "wpe": "embedding"}),
        (lambda: stock("llama"), {"embed_tokens": "embedding", "lm_head": "head"}),
        (lambda: stock("llama", vocab_size=100), {"embed_tokens": "embedding", "lm_head": "head"}),
        (lambda: stock("gpt2", vocab_size=192), {"wte": "embedding", "wpe": "embedding"}),
        (lambda: stock("llama", tie_word_embeddings=True), {"embed_tokens": "embedding"}),
        (
            lambda: stock("bert", "SequenceClassification"),
            {"_embeddings": "embedding", "classifier": "head"},
        ),
        (lambda: adapted(pretrain(stock("llama"))), {"lora_": "adapter"}),
    ],
    ids=["gpt2", "llama", "llama, equal sizes", "gpt2, equal sizes", "tied", "bert", "lora"],
)
def test_stock_models_get_their_roles(build, others, form):
    model = build()
    for name, each in found(model, form).items():
        weight = model.get_parameter(name)
        role = next((role for part, role in others.items() if part in name), "matrix")
        assert each["role"] == (role if weight.ndim > 1 else "vector"), name
        assert each["transposed"] == (".c_" in name) or weight.ndim == 1, name
        assert each["pretrained"] == (role == "adapter")
        assert role != "adapter" or each["inputs"] == 48


@forms
def test_only_the_head_is_new_on_a_pretrained_body(form):
    model = pretrain(stock("bert", "SequenceClassification"))
    new = [name for name, each in found(model, form).items() if not each["pretrained"]]
    assert new == ["classifier.weight", "classifier.bias"]


@pytest.mark.parametrize("shape", [(32, 32), (40, 700), (600, 64), (2, 768), (5, 3)])
@pytest.mark.parametrize("init", [nn.init.normal_, nn.init.kaiming_uniform_, nn.init.orthogonal_])
def test_no_usual_first_weights_look_pretrained(shape, init):
    for weight in *(init(torch.empty(shape)) for _ in range(10)), torch.zeros(shape):
        assert not survey([{"params": [weight]}], None, None)[weight]["pretrained"]


def test_a_quantised_base_counts_as_pretrained():
    packed = nn.Parameter(torch.randint(256, (512, 1), dtype=torch.uint8), requires_grad=False)
    model = nn.ParameterDict({"base": packed, "norm": nn.Parameter(torch.ones(32))})
    assert found(model, "model")["norm"]["pretrained"]


def test_an_embedding_that_comes_late_is_known_by_its_unread_rows():
    model = nn.ModuleList([nn.Linear(4, 4), nn.Embedding(50, 4), nn.Linear(4, 2)])
    optimizer, ids = NewtonCG(model.parameters()), torch.arange(6)
    optimizer.step(lambda: F.cross_entropy(model[2](model[0](model[1](ids))), ids % 2))
    assert optimizer.state[model[1].weight]["role"] == "embedding"


def test_groups_override_what_is_found_and_the_summary_shows_it():
    body, head = nn.Linear(8, 8), nn.Linear(8, 8)
    groups = [{"params": body.parameters(), "pretrained": True}]
    optimizer = NewtonCG([*groups, {"params": head.parameters(), "role": "head"}])

    def table():
        return [line.split() for line in optimizer.summary().splitlines()[1:]]

    kinds = [["head", "no"], ["matrix", "yes"], ["vector", "no"], ["vector", "yes"]]
    assert [row[:2] for row in table()] == kinds
    head(body(torch.randn(4, 8))).sum().backward()
    optimizer.step()
    assert [row[:3] for row in table()] == [[*kind, "1"] for kind in kinds]
    assert float(table()[0][-1]) == pytest.approx(optimizer.state[head.weight]["size"], rel=0.03)
    assert [type(group["step_size"]) for group in optimizer.param_groups] == [float, float]


def test_layers_that_were_trained_from_scratch_stay_new_when_unfrozen():
    model = nn.Sequential(nn.Linear(64, 64).requires_grad_(False), nn.Linear(64, 64))
    optimizer = NewtonCG(model)
    optimizer.step(lambda: model(torch.randn(64)).sum())
    pretrain(model).requires_grad_()
    optimizer.step(lambda: model(torch.randn(64)).sum())
    assert not optimizer.state[model[0].weight]["pretrained"]


@pytest.mark.parametrize("swapped", [False, True])
def test_a_flat_buffer_is_refused(swapped):
    flat = torch.zeros(20 if swapped else 2000, requires_grad=True)
    optimizer = NewtonCG(nn.Linear(4, 4) if swapped else [flat])
    optimizer.param_groups[0]["params"], flat.grad = [flat], torch.ones_like(flat)
    with pytest.raises(ValueError, match=r"flat buffer.*DeepSpeed.*FSDP2"):
        optimizer.step()
