"""A model that answers, in Hugging Face's layout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from newtoncg.inference.exporting import Export
from newtoncg.inference.scorers.tuned import Headed, Tuned, role
from newtoncg.tasks.respond.template import Template


@dataclass(frozen=True)
class ChatExport:
    """The folder holds the chat template and the settings of `generate`, so none need be given."""

    network: Any
    template: Template

    def write(self, folder: Path) -> None:
        template, tokenizer = self.template, self.template.tokenizer
        tokenizer.enable_truncation(template.max_length)
        roles = role("pad_token", tokenizer, template.end) | template.roles
        files = {"tokenizer_config.json": {"chat_template": template.text}}
        Export(Tuned(Headed(self.network), tokenizer, roles), "", "", files=files).write(folder)

    def usage(self, folder: str) -> list[str]:
        """Since its release 5, `transformers` has no pipeline for an encoder-decoder."""
        messages = 'messages = [{"role": "user", "content": text}]'
        if not self.template.apart:
            return [messages, f"transformers.pipeline('text-generation', {folder!r})(messages)"]
        return [
            messages,
            f"tokenizer = transformers.AutoTokenizer.from_pretrained({folder!r})",
            f"model = transformers.AutoModelForSeq2SeqLM.from_pretrained({folder!r})",
            "inputs = tokenizer.apply_chat_template(",
            "    messages, add_generation_prompt=True, return_dict=True, return_tensors='pt')",
            "answer = tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True)",
        ]
