"""`newtoncg export`."""

from pathlib import Path

from newtoncg.cli.output import printable
from newtoncg.errors import InputError
from newtoncg.tasks import registry


def export(folder: Path, /, *, out: Path) -> None:
    """Write a fine-tuned model in Hugging Face's layout, with its label names.

    Parameters
    ----------
    folder
        A model that `train --model pretrained` made with --tune lora or --tune all.
    out
        A new or empty folder.
    """
    from newtoncg.storage.destination import filling
    from newtoncg.tasks.saved import load

    out = out.expanduser()
    with filling(out) as scratch:
        model = load(folder, device="cpu")
        spec = registry.find(model.task)
        if not (exported := spec.export(model)):
            tunable = any("tune" in each.uses for each in spec.models.values())
            remedy = " Train one by --model pretrained --tune lora or --tune all."
            raise InputError(
                f"{folder}: transformers has no architecture for this {spec.model_noun}. Only a "
                f"fine-tuned Hugging Face model can be exported.{remedy if tunable else ''}"
            )
        exported.write(scratch)
    name = printable(str(out))
    print(f"Exported to {name}. To use it:", *exported.usage(name), sep="\n")
