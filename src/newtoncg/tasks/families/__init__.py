"""The models that tasks share. Each maps a text to scores, under whatever objective it is given."""

from dataclasses import dataclass, replace

from newtoncg.tasks.spec import ModelSpec

# The settings that affect any network that `minibatch.fit_task` trains.
NETWORK_SETTINGS = frozenset(
    {"max_length", "width", "dropout", "label_smoothing", "epochs", "batch_size", "lr", "device"}
)
# Those that affect a pretrained encoder: always, and when `--tune` has its own weights trained.
ENCODER_SETTINGS = frozenset({"embeddings", "max_length", "device", "tune"})
TUNING_SETTINGS = NETWORK_SETTINGS - {"width", "dropout"}
HEADS = 4


@dataclass(frozen=True, kw_only=True)
class TextModel(ModelSpec):
    """`fitter` is the import path of a function from a `Posed` and checkpoints to a `Fitted`."""

    fitter: str


NETWORK_FITTER = f"{__name__}.neural:fit_neural"


def _linear(fitter: str, *uses: str) -> TextModel:
    return TextModel(convex=True, uses=frozenset(uses), fitter=f"{__name__}.linear:{fitter}")


def _neural(*more: str, heads: int = 1) -> TextModel:
    uses = NETWORK_SETTINGS | {"embeddings", "embeddings_encoding", "train_embeddings", *more}
    return TextModel(convex=False, uses=uses, heads=heads, fitter=NETWORK_FITTER)


TEXT_MODELS = {
    "ngram": _linear("fit_ngram"),
    "attention": _neural(heads=HEADS),
    "mlp": _neural("activation", "positions"),
    "rnn": _neural("pooling"),
    "lstm": _neural("pooling"),
    "gru": _neural("pooling"),
    "transformer": _neural("activation", "positions", "layers", heads=HEADS),
    "pretrained": replace(
        _linear("fit_pretrained", *ENCODER_SETTINGS), tuning_uses=TUNING_SETTINGS
    ),
}

# For targets other than one class, which labels cannot be smoothed over.
_SMOOTHING = {"label_smoothing"}
UNSMOOTHED_MODELS = {
    name: replace(model, uses=model.uses - _SMOOTHING, tuning_uses=model.tuning_uses - _SMOOTHING)
    for name, model in TEXT_MODELS.items()
}
