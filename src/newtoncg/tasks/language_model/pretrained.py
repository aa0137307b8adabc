"""A causal model from Hugging Face, called as our own GPT is."""

import inspect
import logging
from typing import Any, Self

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.inference import hugging_face
from newtoncg.inference.exporting import Export
from newtoncg.inference.scorers.tuned import Headed, Tuned, role
from newtoncg.inference.tensors import as_tensors
from newtoncg.models.gpt import Past
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.language_model.options import MAX_TOKENS

logger = logging.getLogger(__name__)

_AUTO_CLASS = "AutoModelForCausalLM"


class Causal(nn.Module):
    """Maps ids to the logits of each next token. `inner` is a `transformers.PreTrainedModel`.

    `files` holds what only an export needs, by file: the chat template and generation settings.
    """

    def __init__(self, inner: Any, files: dict[str, Any]) -> None:
        super().__init__()
        self.inner, self.files = inner, files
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
        config, weights = hugging_face.taken_apart(self.inner)
        return config | {"export": self.files}, weights

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        config, weights = parts.config, as_tensors(parts.arrays)
        inner = hugging_face.rebuild_network(
            config["network"], weights, _AUTO_CLASS, config["tied"]
        )
        if config["max_length"] > hugging_face.positions(inner):
            raise ValueError("max_length is more than the network has positions for")
        return cls(inner, dict(config.get("export", {})))

    def export(self, tokenizer: Tokenizer, end: int, window: int) -> Export:
        """Training added no token to a text, so nor does the exported tokenizer."""
        tokenizer.post_processor = None
        tokenizer.enable_truncation(window)
        tuned = Tuned(Headed(self.inner), tokenizer, role("eos_token", tokenizer, end))
        arguments = f"max_new_tokens={MAX_TOKENS.default}"
        line = f"transformers.pipeline('text-generation', FOLDER)(text, {arguments})"
        return Export(tuned, [line], files=self.files)


def load_causal(name: str, max_length: int) -> tuple[Causal, Tokenizer, int, int]:
    """Return the network, its tokenizer, the id that ends a document, and the window."""
    files = ModelFiles(name)
    logger.info("Starting from %s.", name)
    inner, wrapper, most = hugging_face.load_pretrained(files, _AUTO_CLASS)
    tokenizing = hugging_face.special_tokens(wrapper) | {"chat_template": wrapper.chat_template}
    export = {"tokenizer_config.json": tokenizing}
    if generation := files.read_json("generation_config.json"):
        export["generation_config.json"] = generation
    network, end, past = Causal(inner, export), wrapper.eos_token_id, Past()
    tokenizer = Tokenizer.from_str(wrapper.backend_tokenizer.to_str())
    with torch.no_grad(), hugging_face.quietly():
        network(torch.tensor([[0]]), past)
    if not hugging_face.is_causal(inner.config) or past[network] is None:
        raise files.refusal(
            "this is not a causal language model with a key-value cache. Name one such as "
            "distilbert/distilgpt2."
        )
    if end is None or end >= len(inner.get_input_embeddings().weight):
        raise files.refusal("it has no token that ends a text. Set its tokenizer's eos_token.")
    if max_length > most:
        logger.warning("The window is %d tokens, the most that it reads.", most)
    return network, tokenizer, end, min(max_length, most)
