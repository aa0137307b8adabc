"""How a model that answers is trained by default, and how it may be asked."""

from dataclasses import replace

from newtoncg.tasks.families import ENCODER_SETTINGS, TUNING_SETTINGS
from newtoncg.tasks.language_model import options
from newtoncg.tasks.options import Option
from newtoncg.tasks.spec import ModelSpec

KIND = "generator"
UNTUNED = Option("untuned", bool, False, "Also score the model that a chat model started from.")
ANSWERING = (
    replace(options.TEMPERATURE, default=0.0),
    replace(options.MAX_TOKENS, default=None),
    options.SEED,
)


def pretrained(name: str) -> ModelSpec:
    """Adapters and small batches fit a laptop's memory, and give a short run enough steps."""
    defaults = {"tune": "lora", "batch_size": 8, "max_length": 1024, "label_smoothing": 0.0}
    uses = ENCODER_SETTINGS | TUNING_SETTINGS
    return ModelSpec(convex=False, uses=uses, defaults={"embeddings": name, **defaults})
