"""Small models written as users write them, one for each row of the support table."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.utils.checkpoint import checkpoint

BATCH, TIME, WORDS, WIDTH, CLASSES = 5, 9, 13, 4, 3
CASES = {}


@dataclass
class Case:
    """`loss(outputs())` is the closure. Examples lie along `axis` of the outputs."""

    modules: list
    outputs: Callable
    loss: Callable | None = None
    penalty: Callable = lambda: 0
    axis: int = 0
    terms: float = BATCH  # what the loss's mean divides by
    named_outputs: bool = False
    tolerance: float = 1e-10

    def __post_init__(self):
        labels = torch.arange(BATCH) % CLASSES
        self.loss = self.loss or (lambda z: F.cross_entropy(z, labels))
        self.model = nn.ModuleList(self.modules)
        self.params = [p for p in self.model.parameters() if p.requires_grad]

    def closure(self):
        outputs = self.outputs()
        loss = self.loss(outputs) + self.penalty()
        return (loss, outputs) if self.named_outputs else loss


def case(path="cached", blames="no layer rule", **variants):
    """Register a builder, once or for each value of one argument. Gates need autodiff."""

    def register(build):
        name = build.__name__
        for key, values in variants.items():
            for value in values:
                own = "autodiff" if value in ("lstm", "gru") else path
                CASES[f"{name}-{value}"] = (lambda k=key, v=value: build(**{k: v})), own, blames
        if not variants:
            CASES[name] = build, path, blames
        return build

    return register


def make(name):
    torch.manual_seed(0)
    return CASES[name][0]()


def tokens():
    """Ids padded with 0, their lengths and the mask of real tokens."""
    lengths = torch.tensor([6, TIME, 2, 7, 4])
    mask = torch.arange(TIME) < lengths[:, None]
    return torch.randint(1, WORDS, (BATCH, TIME)) * mask, lengths, mask


def encoder(layer, encode, features=WIDTH, **options):
    """Embedding, then `encode(vectors, lengths, mask)`, then a linear head."""
    ids, lengths, mask = tokens()
    table, head = nn.Embedding(WORDS, WIDTH, padding_idx=0), nn.Linear(features, CLASSES)
    return Case([table, layer, head], lambda: head(encode(table(ids), lengths, mask)), **options)


def mlp(outputs=CLASSES, link=lambda z: z, **options):
    net, x = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, outputs)), torch.randn(BATCH, 3)
    return Case([net], lambda: link(net(x)), **options)


def weights(*shape):
    return nn.ParameterList([torch.randn(*shape) / 2])


# Recurrent layers

KINDS = ("tanh", "relu", "lstm", "gru")


def recurrent(kind, **options):
    if kind in ("tanh", "relu"):
        return nn.RNN(WIDTH, 3, nonlinearity=kind, **options)
    return {"lstm": nn.LSTM, "gru": nn.GRU}[kind](WIDTH, 3, **options)


def final(state):
    return torch.cat(list(state) if isinstance(state, tuple) else [state], -1)


@case(kind=KINDS)
def time_first(kind):
    rnn = recurrent(kind, bias=False)
    return encoder(rnn, lambda x, n, _: rnn(x.transpose(0, 1))[0][n - 1, torch.arange(BATCH)], 3)


@case(kind=KINDS)
def stacked_bidirectional(kind):
    rnn = recurrent(kind, num_layers=2, bidirectional=True, batch_first=True, dropout=0.2)

    def encode(x, lengths, mask):
        states, last = rnn(x)
        return states.mean(1) + final(last).sum(0).repeat(1, 2)[:, -6:]

    return encoder(rnn, encode, 6)


@case(kind=KINDS)
def packed(kind):
    rnn = recurrent(kind, num_layers=2, bidirectional=True)

    def encode(x, lengths, mask):
        states, last = rnn(pack_padded_sequence(x, lengths, True, enforce_sorted=False))
        return pad_packed_sequence(states)[0].sum(0) + final(last).sum(0).repeat(1, 2)[:, -6:]

    return encoder(rnn, encode, 6)


@case(kind=("rnn", "lstm", "gru"))
def cell_loop(kind):
    cell = {"rnn": nn.RNNCell, "lstm": nn.LSTMCell, "gru": nn.GRUCell}[kind](WIDTH, WIDTH)

    def encode(x, lengths, mask):
        state = None
        for step in x.unbind(1):
            state = cell(step, state)
        return final(state)[:, :WIDTH]

    return encoder(cell, encode)


@case()
def encoder_decoder():
    first, second = recurrent("tanh", batch_first=True), recurrent("tanh", batch_first=True)
    layers = nn.ModuleList([first, second])
    return encoder(layers, lambda x, *_: second(x.flip(1), first(x)[1])[0].mean(1), 3)


@case("autodiff", blames="no layer rule")
def lstm_projection():
    rnn = nn.LSTM(WIDTH, 3, proj_size=2, batch_first=True)
    return encoder(rnn, lambda x, *_: rnn(x)[0].mean(1), 2)


# Attention


@case("autodiff", kind=("self", "cross", "separate"))
def multihead_attention(kind):
    size = 2 if kind == "separate" else WIDTH
    layer = nn.MultiheadAttention(WIDTH, 2, kdim=size, vdim=size, batch_first=kind != "cross")

    def encode(x, lengths, mask):
        if kind == "self":
            return layer(x, x, x, key_padding_mask=~mask)[0].mean(1)
        if kind == "separate":
            return layer(x, x[..., :2], x[..., 2:], ~mask, need_weights=False)[0].mean(1)
        x = x.transpose(0, 1)
        return layer(x[:3].tanh(), x, x, ~mask, need_weights=False)[0].mean(0)

    return encoder(layer, encode)


@case()
def fused_attention():
    layer = nn.Linear(WIDTH, 3 * WIDTH)

    def encode(x, lengths, mask):
        q, k, v = layer(x)[:, None].chunk(3, -1)
        return F.scaled_dot_product_attention(q, k, v, mask[:, None, None]).mean((1, 2))

    return encoder(layer, encode)


@case("autodiff")
def transformer_encoder():
    layer = nn.TransformerEncoderLayer(WIDTH, 2, 6, 0.1, "gelu", batch_first=True)
    net = nn.TransformerEncoder(layer, 2, nn.LayerNorm(WIDTH))
    return encoder(net, lambda x, _, mask: net(x, src_key_padding_mask=~mask)[:, 0])


@case("autodiff")
def transformer_decoder():
    net = nn.TransformerDecoder(nn.TransformerDecoderLayer(WIDTH, 2, 6, 0.0, norm_first=True), 1)
    causal = nn.Transformer.generate_square_subsequent_mask(4)

    def encode(x, lengths, mask):
        x = x.transpose(0, 1)
        return net(x[:4], x, causal, memory_key_padding_mask=~mask).mean(0)

    return encoder(net, encode)


# Tables and other layers


@case(kind=("dense", "sparse"))
def embedding(kind):
    table, ids = nn.Embedding(40, CLASSES, sparse=kind == "sparse"), tokens()[0]
    return Case([table], lambda: table(ids).tanh().mean(1))


@case(kind=("sum", "mean", "max", "sparse", "matrix"))
def embedding_bag(kind):
    mode = kind if kind in ("sum", "max") else "mean"
    last = kind == "sparse"
    bag = nn.EmbeddingBag(
        WORDS, WIDTH, mode=mode, sparse=last, padding_idx=0, include_last_offset=last
    )
    head, ids = nn.Linear(WIDTH, CLASSES), tokens()[0]
    offsets = torch.tensor([0, 4, 4, 15, 30, 45][: BATCH + last])  # one bag is empty
    factors = torch.rand(BATCH * TIME) if kind == "sum" else None
    inputs = (ids,) if kind == "matrix" else (ids.flatten(), offsets, factors)
    return Case([bag, head], lambda: head(bag(*inputs).tanh()))


@case("autodiff", blames="mixes the examples|no layer rule", kind=("table", "parameter"))
def positions(kind):
    layer = weights(1, 12, WIDTH) if kind == "parameter" else nn.Embedding(12, WIDTH)

    def encode(x, lengths, mask):
        if kind == "parameter":
            return (x + layer[0][:, :TIME]).tanh().mean(1)
        return (x + layer(torch.arange(TIME))).tanh().mean(1)

    return encoder(layer, encode)


@case("autodiff", kind=("strided", "2d"))
def convolution(kind):
    if kind == "2d":
        layer = nn.Conv2d(1, WIDTH, (3, WIDTH), padding=(1, 0))
        return encoder(layer, lambda x, *_: layer(x[:, None]).relu_().amax((2, 3)))
    layer = nn.Conv1d(WIDTH, WIDTH, 3, dilation=2, stride=2, padding=1)
    return encoder(layer, lambda x, *_: layer(x.mT).relu_().mean(2))


@case()
def dropout_and_in_place():
    net = nn.Sequential(nn.Linear(WIDTH, 6), nn.ReLU(True), nn.Dropout(0.3), nn.Linear(6, WIDTH))
    return encoder(net, lambda x, *_: net(x).mean(1))


@case("autodiff")
def hand_written_layers():
    own = nn.ModuleList([weights(WIDTH), weights(WIDTH, WIDTH), weights(WIDTH), nn.RMSNorm(WIDTH)])

    def encode(x, lengths, mask):
        x = own[3](own[0][0] * x.tanh() @ own[1][0] + own[2][0])
        return ((x @ own[2][0]).softmax(1)[..., None] * x).sum(1)

    return encoder(own, encode)


@case("autodiff", blames="BatchNorm")
def batch_norm():
    net = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.BatchNorm1d(WIDTH), nn.Tanh())
    return encoder(net, lambda x, *_: net(x.mean(1)))


@case("autodiff", blames="mixes the examples")
def coupled_examples():
    layer = nn.Linear(WIDTH, WIDTH)
    return encoder(layer, lambda x, *_: (lambda h: h - 0.01 * h.mean(0))(layer(x).tanh().mean(1)))


@case("autodiff", blames="WeightNorm")
def derived_weights():
    layer = nn.utils.parametrizations.weight_norm(nn.Linear(WIDTH, WIDTH))
    return encoder(layer, lambda x, *_: layer(x).tanh().mean(1))


@case("autodiff", blames="Bmm|Mm")
def other_parameter_use():
    own = weights(WIDTH, WIDTH)
    return encoder(own, lambda x, *_: torch.einsum("bti,ij->btj", x, own[0]).tanh().mean(1))


@case()
def tied_frozen_unused():
    table, layer, ids = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WIDTH), tokens()[0]
    layer.bias.requires_grad_(False)
    return Case(
        [table, layer, nn.Linear(2, 2)],
        lambda: F.linear(layer(layer(table(ids)).tanh()).mean(1), table.weight),
    )


@case()
def checkpointed():
    rnn, table = recurrent("tanh", batch_first=True), nn.Embedding(WORDS, WIDTH)
    layer = nn.Sequential(nn.Dropout(0.1), nn.Linear(3, 3))
    ids, lengths, _ = tokens()

    def region(ids):
        return layer(rnn(table(ids))[0])[torch.arange(BATCH), lengths - 1]

    return Case([rnn, table, layer], lambda: checkpoint(region, ids, use_reentrant=False))


@case()
def compiled():
    net = torch.compile(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()))
    return encoder(net, lambda x, *_: net(x).mean(1))


# Losses


@case()
def weighted_smoothed_ignored():
    weight, labels = torch.tensor([0.5, 2.0, 1.0]), torch.tensor([0, 1, -1, 2, 1])
    loss = nn.CrossEntropyLoss(weight, ignore_index=-1, label_smoothing=0.1)
    return mlp(loss=lambda z: loss(z, labels), terms=5.5)


@case(
    kind=(
        "nll",
        "nll_guarded",
        "soft",
        "mse_swapped",
        "bce",
        "bce_logits",
        "mse",
        "unreduced",
        "sum",
    )
)
def stock_loss(kind):
    labels, soft = torch.arange(BATCH) % CLASSES, torch.randn(BATCH, CLASSES).mul(4).softmax(1)
    losses = {
        "nll": (lambda z: nn.NLLLoss()(z.log_softmax(1), labels), BATCH),
        "nll_guarded": (lambda z: F.nll_loss((z.softmax(1) + 1e-9).log(), labels), BATCH),
        "mse_swapped": (lambda z: F.mse_loss(soft, z), soft.numel()),
        "soft": (lambda z: F.cross_entropy(z, soft), BATCH),
        "bce": (lambda z: nn.BCELoss()(z.sigmoid().view(-1), soft.round().view(-1)), soft.numel()),
        "bce_logits": (lambda z: F.binary_cross_entropy_with_logits(z, soft.round()), soft.numel()),
        "mse": (lambda z: nn.MSELoss()(z, soft), soft.numel()),
        "unreduced": (lambda z: F.cross_entropy(z, labels, reduction="none").mean(), BATCH),
        "sum": (lambda z: F.cross_entropy(z, labels, reduction="sum"), 1),
    }
    loss, terms = losses[kind]
    return mlp(loss=loss, terms=terms)


@case(kind=("huber", "hinge"))
def own_loss(kind):
    signs = torch.tensor([1.0, -1, 1, 1, -1])

    def loss(z):
        return F.huber_loss(z, signs) if kind == "huber" else (1 - signs * z).relu().mean()

    return mlp(1, torch.squeeze, loss=loss, named_outputs=True)


@case(kind=("flattened", "transposed", "log_softmax", "time_first"))
def token_loss(kind):
    ids, _, mask = tokens()
    labels, first = (ids % CLASSES).masked_fill(~mask, -100), kind != "time_first"
    table, head = nn.Embedding(WORDS, WIDTH), nn.Linear(3, CLASSES)
    rnn = recurrent("tanh", batch_first=first)
    ids, labels = (ids, labels) if first else (ids.T, labels.T)

    def loss(z):
        if kind == "transposed":
            return F.cross_entropy(z.mT, labels)
        if kind == "log_softmax":
            return F.nll_loss(z.log_softmax(-1).view(-1, CLASSES), labels.flatten())
        return F.cross_entropy(z.view(-1, CLASSES), labels.flatten())

    return Case(
        [table, rnn, head],
        lambda: head(rnn(table(ids))[0]),
        loss,
        axis=0 if first else 1,
        terms=int(mask.sum()),
    )


@case("autodiff", blames="mixes the examples")
def selected_tokens():
    ids, _, mask = tokens()
    table, rnn = nn.Embedding(WORDS, WIDTH), recurrent("tanh", batch_first=True)
    return Case(
        [table, rnn],
        lambda: rnn(table(ids))[0][mask],
        lambda z: F.cross_entropy(z, ids[mask] % CLASSES),
        terms=int(mask.sum()),
    )


@case()
def two_losses():
    labels = torch.arange(BATCH) % 2
    return mlp(
        4, loss=lambda z: F.cross_entropy(z[:, :2], labels) + F.cross_entropy(z[:, 2:], 1 - labels)
    )


@case(kind=("weights", "activations"))
def penalty(kind):
    layer, seen = nn.Linear(WIDTH, WIDTH), {}

    def encode(x, lengths, mask):
        seen["hidden"] = layer(x).tanh()
        return seen["hidden"].mean(1)

    built = encoder(layer, encode)
    built.penalty = lambda: (
        0.001
        * sum(t.square().sum() for t in (built.params if kind == "weights" else [seen["hidden"]]))
    )
    return built


# Hugging Face


def hugging_face(kind, auto_class, labels, **options):
    """The closure is `model(**batch).loss`; the reference computes that loss for itself."""
    import transformers

    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=WORDS,
        hidden_size=WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=TIME,
        num_labels=CLASSES,
        initializer_range=0.5,
        bos_token_id=1,
        eos_token_id=1,
        **{"hidden_dim" if kind == "distilbert" else "intermediate_size": 6},
    )
    model = getattr(transformers, auto_class).from_config(config).train()
    ids, _, mask = tokens()
    batch = {"input_ids": ids, "attention_mask": mask.long(), "labels": labels}
    built = Case([model], lambda: model(**batch).logits, **options)
    built.closure = lambda: model(**batch).loss
    return built


@case("autodiff", kind=("distilbert", "bert"))
def hugging_face_classifier(kind):
    return hugging_face(kind, "AutoModelForSequenceClassification", torch.arange(BATCH) % CLASSES)


@case("autodiff", kind=("gpt2", "llama"))
def hugging_face_language_model(kind):
    labels = torch.randint(WORDS, (BATCH, TIME))
    return hugging_face(
        kind,
        "AutoModelForCausalLM",
        labels,
        loss=lambda z: F.cross_entropy(z[:, :-1].mT, labels[:, 1:]),
        terms=BATCH * (TIME - 1),
        tolerance=1e-5,  # these models compute their loss in float32
    )
