"""A frozen Hugging Face encoder that turns each text into one vector."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer

from newtoncg.data.extras import missing_extra
from newtoncg.errors import InputError

try:
    import transformers
except ImportError as error:
    raise missing_extra("pretrained", "--model pretrained") from error

_BATCH_TOKENS = 2048
_NEEDS = "--model pretrained needs a Hugging Face encoder, by name or folder, in safetensors."


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    """The library draws its bars even into a log file. A caller's own setting is restored."""
    switches: Any = transformers.utils.logging
    shown = switches.is_progress_bar_enabled()
    switches.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            switches.enable_progress_bar()


@dataclass(frozen=True)
class Encoder:
    """The tokenizer cuts long texts short and never pads."""

    network: Any  # A transformers.PreTrainedModel.
    tokenizer: Tokenizer

    @classmethod
    def fetch(cls, source: str, max_length: int, device: torch.device) -> Self:
        """Load a model from a folder or the Hub, without running its code or unpickling."""
        place = Path(source).expanduser().as_posix()
        if Path(place).is_file():
            raise InputError(f"--embeddings {source} is a file. {_NEEDS}")
        try:
            with torch.random.fork_rng(devices=[]), _no_progress_bars():
                # What the file lacks, such as an unused pooler, must be drawn alike in every run.
                torch.default_generator.manual_seed(0)
                network = transformers.AutoModel.from_pretrained(
                    place, trust_remote_code=False, use_safetensors=True
                )
            wrapper = transformers.AutoTokenizer.from_pretrained(place, trust_remote_code=False)
            tokenizer = wrapper.backend_tokenizer
        except Exception as error:  # The errors of the library and its client have no common base.
            cause = str(error).partition("\n")[0]
            raise InputError(f"--embeddings {source} did not load: {cause}\n{_NEEDS}") from error
        if network.config.is_encoder_decoder:
            raise InputError(f"--embeddings {source} has a decoder. {_NEEDS}")
        if max_length <= (marks := tokenizer.num_special_tokens_to_add(is_pair=False)):
            raise InputError(f"--max-length must be over {marks}, the tokens that {source} adds.")
        positions = getattr(network.config, "max_position_embeddings", max_length)
        tokenizer.no_padding()
        tokenizer.enable_truncation(min(max_length, wrapper.model_max_length, positions))
        return cls(network.to(device, torch.float32).eval(), tokenizer)

    @classmethod
    def rebuild(
        cls,
        config: dict[str, Any],
        weights: dict[str, torch.Tensor],
        tokenizer: Tokenizer,
        device: torch.device,
    ) -> Self:
        """Build the encoder from what `config`, its state dict and its tokenizer hold."""
        # These entries could name code on the Hub, which the library would fetch and run.
        plain = {k: v for k, v in config.items() if "implementation" not in k and k != "auto_map"}
        network = transformers.AutoModel.from_config(
            transformers.AutoConfig.for_model(**plain), trust_remote_code=False
        )
        network.float().load_state_dict(weights)
        return cls(network.to(device).eval(), tokenizer)

    def config(self) -> dict[str, Any]:
        return json.loads(self.network.config.to_json_string())

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> torch.Tensor:
        """Return each text's mean state in the middle layer and in the last, side by side.

        Both have length 1, unless the text has no token. The result is on the CPU.
        A batch holds texts of one length, so no work goes into padding.
        """
        tokens = [encoding.ids for encoding in self.tokenizer.encode_batch(list(texts))]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            if ids:
                by_length[len(ids)].append(row)
        vectors = torch.zeros(len(texts), 2, self.network.config.hidden_size)
        for length, rows in by_length.items():
            for batch in torch.tensor(rows).split(max(1, _BATCH_TOKENS // length)):
                vectors[batch] = self._mean_states([tokens[row] for row in batch]).cpu()
        return F.normalize(vectors, dim=2).flatten(1)

    def _mean_states(self, tokens: list[list[int]]) -> torch.Tensor:
        ids = torch.tensor(tokens, device=self.network.device)
        states = self.network(
            input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
        ).hidden_states  # (layers + 1) of (batch, time, width)
        return torch.stack([states[(len(states) - 1) // 2], states[-1]], dim=1).mean(dim=2)
