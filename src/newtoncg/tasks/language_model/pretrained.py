"""A causal model from Hugging Face, called as our own GPT is."""

import inspect
import logging
from typing import Any, Self

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.inference import hugging_face
from newtoncg.models.gpt import Past

logger = logging.getLogger(__name__)

DEFAULT = "distilbert/distilgpt2"
_AUTO_CLASS = "AutoModelForCausalLM"


class Causal(nn.Module):
    """Maps ids to the logits of each next token. `inner` is a `transformers.PreTrainedModel`."""

    def __init__(self, inner: Any) -> None:
        super().__init__()
        self.inner = inner
        # Later releases of transformers have renamed it.
        renamed = "cache" in inspect.signature(inner.forward).parameters
        self._cache = "cache" if renamed else "past_key_values"

    def forward(self, ids: Tensor, past: Past | None = None) -> Tensor:
        if past is None:
            return self.inner(input_ids=ids, use_cache=False).logits
        output = self.inner(input_ids=ids, use_cache=True, **{self._cache: past.get(self)})
        past[self] = output.get(self._cache)
        return output.logits

    def taken_apart(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Return JSON values and weights. One with two names, as a tied table has, comes once."""
        weights, tied = self.inner.state_dict(), {}
        first = {weight: name for name, weight in self.inner.named_parameters()}
        for name, weight in self.inner.named_parameters(remove_duplicate=False):
            if name != first[weight]:
                tied[name] = first[weight]
                del weights[name]
        return {"network": hugging_face.config_of(self.inner), "tied": tied}, weights

    @classmethod
    def from_parts(cls, config: dict[str, Any], weights: dict[str, Tensor]) -> Self:
        weights = weights | {name: weights[first] for name, first in config["tied"].items()}
        inner = hugging_face.rebuild_network(config["network"], weights, _AUTO_CLASS)
        if config["max_length"] > hugging_face.positions(inner):
            raise ValueError("max_length is more than the network has positions for")
        return cls(inner)


def load_causal(name: str | None, max_length: int) -> tuple[Causal, Tokenizer, int, int]:
    """Return the network, its tokenizer, the id that ends a document, and the window."""
    files = ModelFiles(name or DEFAULT)
    logger.info("Starting from %s.", files.source)
    loaded = hugging_face.load_pretrained(files, _AUTO_CLASS)
    network, end = Causal(loaded.network), loaded.tokenizer.eos_token_id
    tokenizer = Tokenizer.from_str(loaded.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    rows = len(loaded.network.get_input_embeddings().weight)
    if not _is_causal(network):
        raise files.refusal(
            "this is not a causal language model with a key-value cache. Name one such as "
            f"{DEFAULT}."
        )
    if end is None or end >= rows:
        raise files.refusal("it has no token that ends a text. Set its tokenizer's eos_token.")
    if max_length > loaded.max_length:
        logger.warning("The window is %d tokens, the most that it reads.", loaded.max_length)
    return network, tokenizer, end, min(max_length, loaded.max_length)


@torch.no_grad()
@hugging_face.quietly()
def _is_causal(network: Causal) -> bool:
    """An encoder loads as a causal model too, and would then read the token that it predicts."""
    ids = torch.arange(1, 5)[None]
    past: Past = {}
    stepwise = torch.cat([network(part, past) for part in ids.chunk(2, 1)], 1)
    return past[network] is not None and torch.allclose(network(ids), stepwise, 1e-3, 1e-3)
