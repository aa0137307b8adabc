"""A fine-tuned Hugging Face model. It keeps a stock architecture, so that it can be exported."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import torch
from tokenizers import Tokenizer, normalizers, processors
from torch import Tensor, nn

from newtoncg.errors import InputError
from newtoncg.inference.device import pick_device
from newtoncg.inference.hugging_face import config_of, positions, rebuild_network, with_new_head
from newtoncg.inference.readers import Windows, segments
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.inference.scorers.neural import BatchScorer
from newtoncg.inference.scorers.scorer import takes_pairs
from newtoncg.inference.tensors import as_tensors, parts_of, tokenizer_in
from newtoncg.inference.windows import max_length
from newtoncg.storage.model_folder import Parts


class Headed(nn.Module):
    """Maps tokens (batch, time, 2) and their mask to logits. A token is its id and its segment.

    `inner` is a `transformers.PreTrainedModel` with a head.
    """

    def __init__(self, inner: Any) -> None:
        super().__init__()
        self.inner = inner
        self.segmented = getattr(inner.config, "type_vocab_size", 0) > 1

    @property
    def output(self) -> nn.Linear:
        """The head's last layer."""
        body = set(self.inner.base_model.modules())
        return [m for m in self.inner.modules() if isinstance(m, nn.Linear) and m not in body][-1]

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        mask = mask[..., 0]
        # A causal model finds a text's last token by the padding's id.
        ids = tokens[..., 0].masked_fill(~mask, self.inner.config.pad_token_id)
        segments = {"token_type_ids": tokens[..., 1]} if self.segmented else {}
        return self.inner(input_ids=ids, attention_mask=mask.long(), **segments).logits


@dataclass(frozen=True)
class Tuned:
    """A network, its tokenizer, and the tokens of roles such as `sep_token`.

    The tokenizer's limit is the size of a window, and it never pads. Models of version 1 of the
    format do not read texts `whole`.
    """

    auto_class: ClassVar[str]

    network: Headed
    tokenizer: Tokenizer
    roles: dict[str, str]
    whole: bool = True

    @classmethod
    def on(cls, encoder: Encoder, outputs: int) -> Self:
        """Put a new head on a copy of the encoder. Training makes its prompt needless."""
        try:
            inner = with_new_head(encoder.network, cls.auto_class, outputs)
        except ValueError as error:
            raise InputError(f"{encoder.name} cannot be fine-tuned: {error}.") from error
        tokenizer = deepcopy(encoder.tokenizer)
        padding = encoder.roles.get("pad_token") or encoder.roles.get("eos_token")
        if getattr(inner.config, "pad_token_id", None) not in range(tokenizer.get_vocab_size()):
            inner.config.pad_token_id = tokenizer.token_to_id(padding or "") or 0
        if encoder.usage.lower_case:
            normalize_first(tokenizer, normalizers.Lowercase())
        roles = encoder.roles | role("pad_token", tokenizer, inner.config.pad_token_id)
        return cls(Headed(inner), tokenizer, roles)

    @property
    def max_length(self) -> int:
        return max_length(self.tokenizer)

    @property
    def shape(self) -> dict[str, Any]:
        return {"model": "pretrained", "max_length": self.max_length}

    def with_outputs(self, outputs: int) -> Self:
        """Return a copy whose last layer is new."""
        inner = with_new_head(self.network.inner.base_model, self.auto_class, outputs)
        network, learnt = Headed(inner), self.network.state_dict()
        last = next(name for name, each in network.named_modules() if each is network.output)
        kept = {name: weight for name, weight in learnt.items() if not name.startswith(f"{last}.")}
        network.load_state_dict(kept, strict=False)
        return replace(self, network=network, whole=True)

    def to_parts(self) -> Parts:
        inner = self.network.inner
        config = {"network": config_of(inner), "roles": self.roles, "windows": self.whole}
        return parts_of(config, inner.state_dict(), self.tokenizer)

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        inner = rebuild_network(parts.config["network"], as_tensors(parts.arrays), cls.auto_class)
        roles, whole = dict(parts.config["roles"]), parts.config.get("windows", False)
        tuned = cls(Headed(inner).to(pick_device(device)), tokenizer_in(parts), roles, whole)
        if tuned.max_length > positions(inner):
            raise ValueError("the tokenizer gives more tokens than the network has positions for")
        return tuned


class TunedScorer(Tuned, BatchScorer):
    """Gives each text a row of scores."""

    kind: ClassVar[str] = "tuned"
    auto_class: ClassVar[str] = "AutoModelForSequenceClassification"

    @classmethod
    def on(cls, encoder: Encoder, outputs: int) -> Self:
        """The tokenizer cleans texts as `clean_text` does, so that an exported one does too."""
        scorer = super().on(encoder, outputs)
        tokenizer, replacing = scorer.tokenizer, {"\xa0": " ", "\ufeff": "", "\0": ""}
        replacements = (normalizers.Replace(*pair) for pair in replacing.items())
        normalize_first(tokenizer, normalizers.NFC(), *replacements, normalizers.Strip())
        end = encoder.roles.get("eos_token")
        if end and not tokenizer.num_special_tokens_to_add(True):
            between = {"id": "end", "ids": [tokenizer.token_to_id(end)], "tokens": [end]}
            tokenizer.post_processor = processors.TemplateProcessing("$A", "$A end $B", [between])
        return scorer

    @property
    def reader(self) -> partial[Windows]:
        padding = self.network.inner.config.pad_token_id
        return partial(segments, whole=self.whole, padding=padding, paired=takes_pairs(self))

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        scorer = super().from_parts(parts, device)
        if not torch.isfinite(scorer.logits(["a text"])).all():
            raise ValueError("the network's configuration gives no numbers")
        return scorer


class TunedPairScorer(TunedScorer):
    """Reads two texts as one input of two segments, so that each attends to the other."""

    kind: ClassVar[str] = "tuned-pair"

    def __init__(self, *parts: Any, **named: Any) -> None:
        super().__init__(*parts, **named)
        if self.max_length < (least := self.tokenizer.num_special_tokens_to_add(True) + 2):
            raise InputError(f"--max-length must be at least {least} to hold a pair.")


def role(name: str, tokenizer: Tokenizer, token: int) -> dict[str, str]:
    """Return the entry of `roles` that gives a role to the token of this id."""
    return {name: str(tokenizer.id_to_token(token))}


def normalize_first(tokenizer: Tokenizer, *steps: Any) -> None:
    own = [tokenizer.normalizer] if tokenizer.normalizer is not None else []
    tokenizer.normalizer = normalizers.Sequence([*steps, *own])
