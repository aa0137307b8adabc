"""Writing a fine-tuned network in Hugging Face's layout, for stock `transformers` to load."""

import errno
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from newtoncg.errors import InputError
from newtoncg.inference.hugging_face import quietly
from newtoncg.inference.scorers.tuned import Tuned

_TOKENIZING = "tokenizer_config.json"


@dataclass(frozen=True)
class Export:
    """A network, and what its task adds to it.

    Attributes:
        lines: How to use it, with `FOLDER` for where it is.
        labels: The names of its outputs, if they have any.
        config: More entries for `config.json`.
        files: More entries for JSON files, by name, which `transformers` cannot overrule.
        scale: The outputs are multiplied by this, and then `shift` is added.
    """

    tuned: Tuned
    lines: Sequence[str] = ()
    labels: Sequence[str] = ()
    config: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    scale: float = 1.0
    shift: float = 0.0

    def write(self, folder: Path) -> None:
        """Fill an empty folder. This changes the network."""
        inner = self.tuned.network.inner
        if self.labels:
            self._fold()
            inner.config.id2label = dict(enumerate(self.labels))
            inner.config.label2id = {label: index for index, label in enumerate(self.labels)}
        inner.config.update({"_name_or_path": "", **self.config})
        try:
            with quietly():
                inner.save_pretrained(folder)
        except SafetensorError as error:  # How safetensors reports a full disk.
            raise OSError(errno.EIO, str(error)) from error
        (folder / "tokenizer.json").write_text(self.tuned.tokenizer.to_str(), "utf-8")
        for name, entries in {_TOKENIZING: {}, **self.files}.items():
            saved = json.loads((folder / name).read_bytes()) if name == "config.json" else {}
            own = {**saved, **entries, **(self._tokenizing() if name == _TOKENIZING else {})}
            (folder / name).write_text(json.dumps(own, indent=2) + "\n", "utf-8")

    def usage(self, folder: str) -> list[str]:
        limit = f"# It learnt on {self.tuned.max_length} tokens at once, and has no windows."
        return [*(line.replace("FOLDER", repr(folder)) for line in self.lines), limit]

    @torch.no_grad()
    def _fold(self) -> None:
        output = self.tuned.network.output
        if self.shift and output.bias is None:
            name = type(self.tuned.network.inner).__name__
            raise InputError(f"A {name} has no bias, so it cannot hold the mean of the values.")
        output.weight.mul_(self.scale)
        if output.bias is not None:
            output.bias.mul_(self.scale).add_(self.shift)

    def _tokenizing(self) -> dict[str, Any]:
        """Name the plain class, since a model's own would rebuild the tokenizer by its defaults."""
        tuned = self.tuned
        segments = ["token_type_ids"] if tuned.network.segmented else []
        return {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": ["input_ids", *segments, "attention_mask"],
            "model_max_length": tuned.max_length,
            **tuned.roles,
        }
