"""The models that tasks share. Each maps a text to scores, under whatever objective it is given."""

from dataclasses import replace

from newtoncg.tasks.spec import ModelSpec

# The settings that affect any network that is trained in minibatches.
NETWORK_SETTINGS = frozenset(
    {"max_length", "width", "dropout", "label_smoothing", "epochs", "batch_size", "lr", "device"}
)
# Those that affect a pretrained encoder: always, and when `--tune` has its own weights trained.
ENCODER_SETTINGS = frozenset({"embeddings", "max_length", "device", "tune"})
TUNING_SETTINGS = NETWORK_SETTINGS - {"width", "dropout"}
HEADS = 4
PRETRAINED = ModelSpec(convex=True, uses=ENCODER_SETTINGS, tuning_uses=TUNING_SETTINGS)
_AUTO_SETTINGS = (TUNING_SETTINGS - {"label_smoothing"}) | {"embeddings", "time"}
AUTO = ModelSpec(convex=True, uses=_AUTO_SETTINGS, defaults={"batch_size": 32})  # In one process.


def network(*more: str, heads: int = 1) -> ModelSpec:
    """Describe a network on `--embeddings`, which `more` settings shape."""
    uses = NETWORK_SETTINGS | {"embeddings", "embeddings_encoding", "train_embeddings", *more}
    return ModelSpec(convex=False, uses=uses, heads=heads)


TEXT_MODELS = {
    "ngram": ModelSpec(convex=True),
    "attention": network(heads=HEADS),
    "mlp": network("activation", "positions"),
    **dict.fromkeys(("rnn", "lstm", "gru"), network("pooling")),
    "transformer": network("activation", "positions", "layers", heads=HEADS),
    "pretrained": PRETRAINED,
    "auto": AUTO,
}

# For targets other than one class, which labels cannot be smoothed over.
_SMOOTHING = {"label_smoothing"}
UNSMOOTHED_MODELS = {
    name: replace(model, uses=model.uses - _SMOOTHING, tuning_uses=model.tuning_uses - _SMOOTHING)
    for name, model in TEXT_MODELS.items()
}
