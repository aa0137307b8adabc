"""Answering from ONNX graphs, without PyTorch."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from tokenizers import Tokenizer

from newtoncg.data.text.pairing import sides
from newtoncg.errors import InputError, missing_extra
from newtoncg.inference import readers
from newtoncg.inference.scorers.arrays import ArrayScorer
from newtoncg.storage.model_folder import Parts

NETWORK, HEAD, TOKENIZER = "model.onnx", "head.onnx", "tokenizer.json"


class Graphs:
    """One of the `readers`, a network, and for a frozen encoder a head on its windows' vectors.

    Each window runs alone, so that an int8 graph's answer does not depend on the other texts.
    """

    kind: ClassVar[str] = "onnx"

    def __init__(self, parts: Parts) -> None:
        self._parts, self.tokenizer = parts, Tokenizer.from_buffer(parts.files[TOKENIZER])
        self.reader = getattr(readers, parts.config["reader"])
        self.read = partial(self.reader, self.tokenizer, **parts.config["keywords"])
        self.network = _session(parts.files[NETWORK])
        self.head = _session(parts.files[HEAD]) if HEAD in parts.files else None

    def run(self, row: np.ndarray) -> np.ndarray:
        """Return the network's last output for one window."""
        ids, *segments = row.T if self.reader is readers.segments else [row]
        inputs = (each[None].astype(np.int64) for each in (ids.clip(0), ids >= 0, *segments))
        return _call(self.network, *inputs)[0]

    def finish(self, *outputs: np.ndarray) -> np.ndarray:
        return _call(self.head, *outputs) if self.head else outputs[0]

    def to_parts(self) -> Parts:
        return self._parts

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        return cls(parts)


class OnnxScorer(Graphs, ArrayScorer):
    def scores(self, texts: Sequence[str]) -> np.ndarray:
        return self.finish(self._means(texts))

    def _means(self, texts: Sequence[str]) -> np.ndarray:
        shape = self.head.get_inputs()[0].shape[1:] if self.head else ()
        outputs = ([*map(self.run, rows)] or [np.zeros(shape)] for rows in self.read(texts))
        return np.array([sum(each) / len(each) for each in outputs], np.float32)


class OnnxPairScorer(OnnxScorer):
    kind: ClassVar[str] = "onnx-pair"

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        if not self.head:
            return super().scores(texts)
        return self.finish(*map(self._means, sides(texts)), readers.outlines(self.tokenizer, texts))


def _session(graph: bytes) -> Any:
    """Heed the process's share of the cores, where the library would take the whole machine's."""
    try:
        import onnxruntime
    except ImportError as error:
        raise missing_extra("onnx", "An ONNX model") from error
    options, threads = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
    cores = len(getattr(os, "sched_getaffinity", lambda _: ())(0))
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else cores
    options.log_severity_level = 3  # Errors only.
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # The library's errors have no common base.
        raise InputError(f"onnxruntime cannot run the graph: {error}") from error


def _call(session: Any, *inputs: np.ndarray) -> np.ndarray:
    names = (each.name for each in session.get_inputs())
    return session.run(None, dict(zip(names, inputs, strict=False)))[-1]
