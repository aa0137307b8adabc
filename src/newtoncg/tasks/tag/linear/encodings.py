"""The `pretrained` tagger: a CRF that also reads a frozen encoder's vector for each word."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor

from newtoncg.data.tagged.subwords import SPECIAL, Window, windows
from newtoncg.inference.device import pick_device
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.inference.scorers.usage import Usage
from newtoncg.inference.tensors import as_arrays, as_tensors
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.tag.linear.scorer import CrfScorer

logger = logging.getLogger(__name__)

_TOKENIZER = "tokenizer.json"
_PREFIX = "encoder."
_BATCH_TOKENS = 2048
_CHUNK_SENTENCES = 512  # Seconds of work on a CPU, so that checkpoints can be on time.


def windows_for(encoder: Encoder, sentences: Sequence[Sequence[str]]) -> list[Window]:
    """Return the encoder's inputs. A prompt is meant for whole texts, so there is none."""
    if encoder.usage.lower_case:
        sentences = [[word.lower() for word in sentence] for sentence in sentences]
    assert encoder.tokenizer.truncation
    return windows(encoder.tokenizer, sentences, encoder.tokenizer.truncation["max_length"])


@torch.no_grad()
def word_vectors(encoder: Encoder, sentences: Sequence[Sequence[str]]) -> Tensor:
    """Return the sum of each word's subwords in the middle and the last layer, at length 1.

    The result is on the CPU. A batch holds windows of one length, so no work goes into padding.
    """
    network, by_length = encoder.network, defaultdict(list)
    for window in windows_for(encoder, sentences):
        by_length[len(window.ids)].append(window)
    vectors = torch.zeros(sum(map(len, sentences)), network.config.hidden_size)
    for length, alike in by_length.items():
        for batch in torch.tensor(alike).split(max(1, _BATCH_TOKENS // length)):
            ids, words = batch[:, 0].to(network.device), batch[:, 1]
            layers = network(
                input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
            ).hidden_states
            states = F.normalize(layers[len(layers) // 2], dim=2) + F.normalize(layers[-1], dim=2)
            vectors.index_add_(0, words[words != SPECIAL], states.cpu()[words != SPECIAL])
    return F.normalize(vectors, dim=1)


def encode_all(
    encoder: Encoder,
    sentences: Sequence[Sequence[str]],
    done: list[Tensor],
    after_each: Callable[[], None],
) -> Tensor:
    """Add the missing chunks to `done`, in half precision since a checkpoint holds them."""
    starts = range(0, len(sentences), _CHUNK_SENTENCES)
    logger.info("Encoding %d sentences.", len(sentences))
    for index in range(len(done), len(starts)):
        done.append(
            word_vectors(
                encoder, sentences[starts[index] : starts[index] + _CHUNK_SENTENCES]
            ).half()
        )
        after_each()
        if 5 * (index + 1) // len(starts) > 5 * index // len(starts):
            logger.info("Encoded %d%%.", 100 * (index + 1) // len(starts))
    return torch.cat(done)


@dataclass(frozen=True)
class EncodedScorer:
    """The encoder runs on its device, and the rest on the CPU."""

    kind: ClassVar[str] = "pretrained"

    crf: CrfScorer
    encoder: Encoder
    weight: Tensor
    bias: Tensor

    @property
    def transitions(self) -> Tensor:
        return self.crf.transitions

    def scores(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        vectors = word_vectors(self.encoder, sentences)
        return self.crf.scores(sentences) + vectors @ self.weight + self.bias

    def to_parts(self) -> Parts:
        crf, encoder = self.crf.to_parts(), self.encoder
        own = {"vectors.weight": self.weight, "vectors.bias": self.bias}
        return Parts(
            {"encoder": encoder.config(), "usage": asdict(encoder.usage)},
            crf.arrays | as_arrays(own | encoder.network.state_dict(prefix=_PREFIX)),
            crf.files | {_TOKENIZER: encoder.tokenizer.to_str().encode()},
        )

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        tensors = as_tensors(parts.arrays)
        weights = {n.removeprefix(_PREFIX): t for n, t in tensors.items() if n.startswith(_PREFIX)}
        tokenizer = Tokenizer.from_buffer(parts.files[_TOKENIZER])
        config, usage = parts.config["encoder"], Usage(**parts.config["usage"])
        encoder = Encoder.rebuild(config, weights, tokenizer, pick_device(device), usage)
        crf = CrfScorer.from_parts(parts, device)
        return cls(crf, encoder, tensors["vectors.weight"], tensors["vectors.bias"])
