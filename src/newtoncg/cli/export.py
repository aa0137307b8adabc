"""`newtoncg export`."""

from pathlib import Path
from typing import Literal

from newtoncg.cli.flags import Switch
from newtoncg.cli.output import printable
from newtoncg.errors import InputError
from newtoncg.tasks import registry

Format = Literal["transformers", "onnx"]


def export(
    folder: Path, /, *, out: Path, format: Format = "transformers", quantize: Switch = False
) -> None:
    """Write a model for Hugging Face's libraries, or as ONNX to answer without PyTorch.

    Parameters
    ----------
    folder
        A saved model. For transformers, one that was made with --tune lora or --tune all.
    out
        A new or empty folder.
    quantize
        Give the ONNX graph int8 weights.
    """
    from newtoncg.storage.destination import filling
    from newtoncg.tasks.saved import load
    from newtoncg.tasks.serving import export_onnx

    name = printable(str(out := out.expanduser()))
    if format == "onnx":
        with filling(out) as scratch:
            outcome = export_onnx(folder.expanduser(), scratch, quantize)
        print(outcome, f"Exported to {name}. To use it: newtoncg predict {name}", sep="\n")
        return
    if quantize:
        raise InputError("--quantize needs --format onnx.")
    with filling(out) as scratch:
        model = load(folder, device="cpu")
        spec = registry.find(model.task)
        if not (exported := spec.export(model)):
            tunable = any("tune" in each.uses for each in spec.models.values())
            remedy = " Train one by --model pretrained --tune lora or --tune all."
            remedy += " Or add --format onnx." * ("auto" in spec.models)
            raise InputError(
                f"{folder}: transformers has no architecture for this {spec.model_noun}. Only a "
                f"fine-tuned Hugging Face model can be exported.{remedy if tunable else ''}"
            )
        exported.write(scratch)
    print(f"Exported to {name}. To use it:", *exported.usage(name), sep="\n")
