"""A trained translator as its users meet it: texts in, plain texts out."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from tokenizers import Tokenizer

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.text import subwords
from newtoncg.data.text.batches import pad, sorted_batches
from newtoncg.data.text.cleaning import clean_text
from newtoncg.inference.beam import beam_search
from newtoncg.inference.cuts import note_cuts
from newtoncg.inference.likelihood import pair_figures
from newtoncg.inference.tensors import network_in, parts_of, tokenizer_in
from newtoncg.inference.texts import as_strings
from newtoncg.models.translation.network import EncoderDecoder, Shape
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.translate.options import BEAM, HYPOTHESES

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

    @property
    def shape(self) -> dict[str, Any]:
        return asdict(self.network.shape)

    def predict(self, texts: Iterable[str], *, beam: int = BEAM.default) -> list[str]:
        """Translate each text, by beam search or, with `beam=1`, greedily. Empty stays empty."""
        BEAM.check(beam)
        texts = [clean_text(text) for text in as_strings(texts)]
        distinct = list(dict.fromkeys(filter(None, texts)))
        most = self.network.shape.max_length
        longer = subwords.encode(self.tokenizer, texts, most + 1)
        note_cuts(sum(len(ids) - 1 > most for ids in longer), most)
        sources, found = self.encode(distinct), {"": ""}
        self.network.eval()
        for batch in sorted_batches(sources, HYPOTHESES // beam):
            translations = self._translate([sources[row] for row in batch], beam)
            found.update(zip((distinct[row] for row in batch), translations, strict=True))
        return [found[text] for text in texts]

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return the ids that the network reads of each text."""
        return subwords.encode(self.tokenizer, texts, self.network.shape.max_length)

    def pair_loss(self, sources: Sequence[str], targets: Sequence[str]) -> float:
        return pair_figures(self.network, *map(self.encode, (sources, targets)))["loss"]

    def _translate(self, sources: Sequence[np.ndarray], beam: int) -> list[str]:
        ids, mask = pad(sources, self.network.bias.device)
        limits = (self.stretch * mask.sum(1) + _SPARE_TOKENS).clamp(max=self.shape["max_length"])
        return subwords.decode(self.tokenizer, beam_search(self.network, ids, mask, limits, beam))

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        config = self.shape | {"stretch": self.stretch}
        return {"kind": self.kind}, parts_of(config, self.network.state_dict(), self.tokenizer)

    @classmethod
    def from_parts(cls, parts: Parts, device: str, columns: ColumnNames) -> Self:
        config, tokenizer = dict(parts.config), tokenizer_in(parts)
        stretch, tokens = float(config.pop("stretch")), tokenizer.get_vocab_size()
        network = network_in(parts, lambda: EncoderDecoder(Shape(**config), tokens), device)
        return cls(network, tokenizer, stretch, columns)
