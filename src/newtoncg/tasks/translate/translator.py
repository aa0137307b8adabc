"""A trained translator as its users meet it: texts in, plain texts out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import torch
from tokenizers import Tokenizer

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.text import subwords
from newtoncg.data.text.batches import pad, sorted_batches
from newtoncg.data.text.cleaning import clean_text
from newtoncg.inference.beam import beam_search
from newtoncg.inference.device import pick_device
from newtoncg.inference.tensors import as_arrays, as_tensors
from newtoncg.inference.texts import as_strings
from newtoncg.models.translation.network import EncoderDecoder, Shape
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.translate import BEAM, HYPOTHESES

logger = logging.getLogger(__name__)

_SPARE_TOKENS = 10


@dataclass(frozen=True)
class Translator:
    """A network, its vocabulary and its training columns.

    `stretch` is how many times as long as its source a training target gets. It ends a
    translation that would otherwise repeat itself.
    """

    task: ClassVar[str] = "translate"
    kind: ClassVar[str] = "encoder-decoder"

    network: EncoderDecoder = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)
    stretch: float
    columns: ColumnNames = NO_NAMES

    def predict(self, texts: Iterable[str], *, beam: int = BEAM) -> list[str]:
        """Translate each text, by beam search or, with `beam=1`, greedily. Empty stays empty."""
        if not 1 <= beam <= HYPOTHESES:
            raise ValueError(f"beam must be from 1 to {HYPOTHESES}, not {beam}")
        texts = [clean_text(text) for text in as_strings(texts)]
        distinct = list(dict.fromkeys(filter(None, texts)))
        self._warn_of_cuts(distinct)
        sources, found = self.encode(distinct), {"": ""}
        self.network.eval()
        for batch in sorted_batches(sources, HYPOTHESES // beam):
            translations = self._translate([sources[row] for row in batch], beam)
            found.update(zip((distinct[row] for row in batch), translations, strict=True))
        return [found[text] for text in texts]

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return the ids that the network reads of each text."""
        return subwords.encode(self.tokenizer, texts, self.network.shape.max_length)

    def _translate(self, sources: Sequence[np.ndarray], beam: int) -> list[str]:
        ids, mask = pad(sources, self.network.bias.device)
        limits = (self.stretch * mask.sum(1) + _SPARE_TOKENS).clamp(
            max=self.network.shape.max_length
        )
        return subwords.decode(self.tokenizer, beam_search(self.network, ids, mask, limits, beam))

    def _warn_of_cuts(self, texts: Sequence[str]) -> None:
        most = self.network.shape.max_length
        if cut := sum(ids is None for ids in subwords.encode_whole(self.tokenizer, texts, most)):
            logger.warning(
                "%d of the texts have more than the model's %d tokens, and only their starts are "
                "translated. Give one sentence at a time.",
                *(cut, most),
            )

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        return {"kind": self.kind}, Parts(
            config={**asdict(self.network.shape), "stretch": self.stretch},
            arrays=as_arrays(self.network.state_dict()),
            files={"tokenizer.json": self.tokenizer.to_str().encode()},
        )

    @classmethod
    def from_parts(cls, parts: Parts, device: str, columns: ColumnNames) -> Self:
        config, tokenizer = dict(parts.config), Tokenizer.from_buffer(parts.files["tokenizer.json"])
        stretch = float(config.pop("stretch"))
        with torch.device("meta"):  # Draws no initial weights from the caller's generator.
            network = EncoderDecoder(Shape(**config), tokenizer.get_vocab_size())
        network.load_state_dict(as_tensors(parts.arrays), assign=True)
        return cls(network.to(pick_device(device)), tokenizer, stretch, columns)
