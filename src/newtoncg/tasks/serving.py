"""Writing a model as an ONNX folder, and checking that it answers as the model does."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from newtoncg.data.glimpse import quietly
from newtoncg.data.text.pairing import join_pair
from newtoncg.errors import InputError, missing_extra
from newtoncg.inference.cuts import cuts_summed
from newtoncg.inference.scorers.onnx import NETWORK
from newtoncg.inference.scorers.scorer import takes_pairs
from newtoncg.storage.model_folder import ONNX_FORMAT, read_manifest, write_onnx_folder
from newtoncg.tasks import registry
from newtoncg.tasks.saved import described, load

_TOLERANCE = 1e-4
_PLAIN = "Why was my order late? Dr. Ada Byrne's flight to Oslo cost $120, and it was great fun."
_SAMPLES = ["", "Zoë “says” 3½ 北京 🙂", " ".join(40 * [_PLAIN])]
_SAMPLES += [" ".join(_PLAIN.split()[n // 2 : n + 1]) for n in range(17)]


def export_onnx(folder: Path, out: Path, quantize: bool) -> str:
    """Fill the empty folder `out`, and tell how near its answers are."""
    if not find_spec("onnx"):
        raise missing_extra("onnx", "--format onnx")
    if (manifest := read_manifest(folder))["format"] == ONNX_FORMAT:
        raise InputError(f"{folder} is an export already. Name the folder that train wrote.")
    model = load(folder, device="cpu")
    spec: Any = registry.find(model.task)
    try:
        served = spec.as_onnx(model)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{folder}: PyTorch cannot write it as ONNX: {cause}") from error
    texts = [*map(join_pair, _SAMPLES, _SAMPLES[::-1])] if takes_pairs(model.scorer) else _SAMPLES

    def answers(each: Any) -> np.ndarray:
        with cuts_summed() as cuts:
            figures = spec.probe(each, texts)
            cuts.clear()  # One sample is meant to be too long.
        return figures

    expected, stored = answers(model), described(served, {}, manifest.get("inputs"))
    if not (gap := abs(answers(served) - expected).max()) <= _TOLERANCE:
        raise InputError(f"{folder}: the graph is off by {gap:.2g}, so nothing was exported.")
    graphs = [name for name in stored[1].files if name.endswith(NETWORK)]
    for name in graphs if quantize else ():
        stored[1].files[name] = _quantized(stored[1].files[name], out / name)
    write_onnx_folder(out, *stored)
    if not graphs:
        return "This model has no network, so it needs no graph: it answers in NumPy."
    checked = f"On {len(texts)} sample texts, the graph was within {gap:.1g} of the model."
    if not quantize:
        return checked
    moved = abs(answers(load(out)) - expected).max(axis=1)
    unit = "in probability" if expected.shape[1] > 1 else "standard deviations"
    change = f"{moved.mean():.2g} {unit} on average, and at most {moved.max():.2g}"
    return f"{checked}\nThen int8 moved answers by {change}"


def _quantized(graph: bytes, path: Path) -> bytes:
    """Weights keep 7 bits, because products of 8 overflow on processors without VNNI."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    with quietly():  # It advises steps that it takes anyway.
        quantize_dynamic(onnx.load_from_string(graph), path, per_channel=True, reduce_range=True)
    return path.read_bytes()
