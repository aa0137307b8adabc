"""Writing an encoder in the layout of sentence-transformers, with its modules' oldest names."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from safetensors.torch import save

from newtoncg.inference.exporting import Export
from newtoncg.inference.scorers.tuned import Headed, Tuned, role
from newtoncg.inference.sentences import SentenceEncoder


class SentenceExport(NamedTuple):
    sentences: SentenceEncoder

    def write(self, folder: Path) -> None:
        encoder, usage = self.sentences.encoder, self.sentences.encoder.usage
        modes = [mode.replace("_len", "_len_tokens") for mode in usage.pooling]
        pooling: dict[str, Any] = {"pooling_mode": modes if modes[1:] else modes[0]}
        pooling["word_embedding_dimension"] = encoder.network.config.hidden_size
        configs = {"1_Pooling": pooling | {"include_prompt": usage.include_prompt}}
        for n, (activation, weight, bias) in enumerate(encoder.dense, 2):
            sizes = {"in_features": weight.shape[1], "out_features": len(weight)}
            configs[f"{n}_Dense"] = sizes | {"activation_function": f"torch.nn.{activation}"}
            (folder / f"{n}_Dense").mkdir()
            weights = save({"linear.weight": weight, "linear.bias": bias})
            (folder / f"{n}_Dense" / "model.safetensors").write_bytes(weights)
        configs[f"{len(configs) + 1}_Normalize"], modules = {}, []
        for n, path in enumerate(["", *configs]):
            (folder / path).mkdir(exist_ok=True)
            kind = f"sentence_transformers.models.{path.partition('_')[2] or 'Transformer'}"
            modules.append({"idx": n, "name": str(n), "path": path, "type": kind})
        (folder / "modules.json").write_text(json.dumps(modules, indent=2), "utf-8")
        roles = role("pad_token", encoder.tokenizer, 0) | encoder.roles
        tuned = Tuned(Headed(encoder.network), encoder.tokenizer, roles)
        files = {f"{path}/config.json": config for path, config in configs.items()}
        reading = {"max_seq_length": tuned.max_length, "do_lower_case": usage.lower_case}
        files["sentence_bert_config.json"] = reading
        stated = {"prompts": self.sentences.prompts, "truncate_dim": self.sentences.width}
        default = "default" if self.sentences.prompts["default"] else None
        files["config_sentence_transformers.json"] = stated | {"default_prompt_name": default}
        Export(tuned, "feature-extraction", "", files=files).write(folder)

    def usage(self, folder: str) -> list[str]:
        return [f"sentence_transformers.SentenceTransformer({folder!r}).encode(texts)"]
