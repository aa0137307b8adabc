"""A model that answers, in Hugging Face's layout."""

from copy import deepcopy
from typing import Any

from newtoncg.inference.exporting import Export
from newtoncg.inference.scorers.tuned import Headed, Tuned, role
from newtoncg.tasks.respond.template import Template

_MESSAGES = 'messages = [{"role": "user", "content": text}]'
_CAUSAL = (
    "(result,) = transformers.pipeline('text-generation', FOLDER)(messages)",
    "answer = result['generated_text'][-1]['content']",
)
# Since its release 5, transformers has no pipeline for an encoder-decoder.
_ENCODER_DECODER = (
    "tokenizer = transformers.AutoTokenizer.from_pretrained(FOLDER)",
    "model = transformers.AutoModelForSeq2SeqLM.from_pretrained(FOLDER)",
    "inputs = tokenizer.apply_chat_template(",
    "    messages, add_generation_prompt=True, return_dict=True, return_tensors='pt')",
    "answer = tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True)",
)


def chat_export(network: Any, template: Template) -> Export:
    """The folder holds the chat template and the settings of `generate`, so none need be given."""
    (tokenizer := deepcopy(template.tokenizer)).enable_truncation(template.max_length)
    roles = role("pad_token", tokenizer, template.end) | template.roles
    files: dict[str, Any] = {"tokenizer_config.json": {"chat_template": template.text}}
    lines = _MESSAGES, *(_ENCODER_DECODER if template.apart else _CAUSAL)
    # Release 5 calls every T5's head tied, and release 4 would believe that of Flan-T5's.
    tied = network.get_output_embeddings().weight is network.get_input_embeddings().weight
    files["config.json"] = {} if tied else {"tie_word_embeddings": False}
    return Export(Tuned(Headed(network), tokenizer, roles), lines, files=files)
