"""A causal model or an encoder-decoder, as one network that scores the tokens of answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from newtoncg.data.text.batches import pad
from newtoncg.inference.likelihood import token_figures
from newtoncg.tasks.respond.template import Example

_CPU_MEMORY = 2e9  # bytes, for what one pass keeps; on a GPU, a quarter of its memory
_STATES = 24  # vectors of the model's width that a layer keeps for each token


class AnswerNetwork(nn.Module):
    """`inner` is a `transformers.PreTrainedModel` that generates."""

    def __init__(self, inner: Any) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """Return the logits (answers' tokens, vocabulary), and the tokens that are wanted."""
        inner, device, inputs = self.inner, self.inner.device, {}
        if inner.config.is_encoder_decoder:
            ids, mask = pad([each.ids[~each.learnt] for each in examples], device)
            wanted, learnt = pad([each.ids[each.learnt] for each in examples], device)
            start = inner.generation_config.decoder_start_token_id
            inputs["decoder_input_ids"] = F.pad(wanted[:, :-1], (1, 0), value=start)
        else:
            ids, mask = pad([each.ids[:-1] for each in examples], device)
            wanted, learnt = pad([np.where(e.learnt, e.ids, -1)[1:] for e in examples], device)
        # The head can be half of a small model's work, so it gets only the answers' states.
        head = inner.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0][learnt][None]):
            logits = inner(input_ids=ids, attention_mask=mask.long(), use_cache=False, **inputs)
        return logits.logits[0], wanted[learnt]

    def pieces(self, lengths: np.ndarray) -> list[np.ndarray]:
        """Divide the numbers of rows of these lengths into runs that fit in memory at once."""
        config, device = self.inner.config.get_text_config(), self.inner.device
        vocabulary, width = self.inner.get_output_embeddings().weight.shape
        floats = _STATES * width * getattr(config, "num_hidden_layers", 12) + 3 * vocabulary
        on_gpu = device.type == "cuda"
        memory = torch.cuda.mem_get_info(device)[1] / 4 if on_gpu else _CPU_MEMORY
        order, runs = np.argsort(-lengths, kind="stable"), []
        while len(order):
            count = max(int(memory / (4 * floats * lengths[order[0]])), 1)
            runs.append(order[:count])
            order = order[count:]
        return runs

    def figures(self, examples: Sequence[Example]) -> dict[str, float]:
        pieces = self.eval().pieces(np.array([len(each.ids) for each in examples]))
        return token_figures(self([examples[row] for row in rows]) for rows in pieces)
