"""Loading a Hugging Face network of any kind, without running its code or unpickling."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch

from newtoncg.data.vectors.hub import ModelFiles
from newtoncg.errors import missing_extra

try:
    import transformers
except ImportError as error:
    raise missing_extra("pretrained", "--model pretrained") from error

_VOCABULARIES = ("vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model")
_EXTRAS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_GENERATION = ("generation_config.json", "chat_template.jinja")


def load_pretrained(files: ModelFiles, auto_class: str = "AutoModel") -> tuple[Any, Any, int]:
    """Return a network in float32 on the CPU, its tokenizer, and the most tokens that they take.

    The library sees only a folder. Given a name, it would ask a service to convert pickles.
    """
    folder = files.require("config.json").parent
    files.weights()
    _fetch_tokenizer(files)
    for name in _GENERATION if auto_class.endswith("LM") else ():
        files.find(name)
    safely = {"trust_remote_code": False, "local_files_only": True}
    try:
        with torch.random.fork_rng(devices=[]), quietly():
            # What the file lacks, such as an unused pooler, must be drawn alike in every run.
            torch.default_generator.manual_seed(0)
            network, found = getattr(transformers, auto_class).from_pretrained(
                folder,
                use_safetensors=True,
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # They are refused below, by name.
                **safely,
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
        tokens = tokenizer.backend_tokenizer.get_vocab_size(with_added_tokens=False)
        rows = len(network.get_input_embeddings().weight)
    except Exception as error:  # The library's errors have no common base.
        cause = str(error).partition("\n")[0]
        raise files.refusal(f"it did not load as a model of text: {cause}") from error
    drawn = {*found["missing_keys"], *(name for name, *_ in found["mismatched_keys"])}
    if drawn := {name for name in drawn if "pooler" not in name.split(".")}:
        raise files.refusal(
            f"its weights do not fit a {type(network).__name__}: {len(drawn)} of "
            f"{len(network.state_dict())}, such as {min(drawn)}, are missing or of another shape, "
            "and would be random. Check that config.json and the weights belong together."
        )
    if tokens > rows:
        raise files.refusal(f"its tokenizer has {tokens} tokens, but its network only {rows}.")
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.no_truncation()
    max_length = int(min(tokenizer.model_max_length, positions(network)))
    return network.float().eval(), tokenizer, max_length


def has_encoder(files: ModelFiles) -> bool:
    """Whether a model is an encoder-decoder, which its `config.json` need not say."""
    config = files.read_json(files.require("config.json").name)
    kind = str(config.get("model_type")) if isinstance(config, dict) else ""
    known: Any = kind in transformers.CONFIG_MAPPING and transformers.CONFIG_MAPPING[kind]
    return known in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING and bool(
        config.get("is_encoder_decoder", True)
    )


def is_causal(config: Any) -> bool:
    """An encoder loads as a causal model too, and would then read the token that it predicts."""
    masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    both_ways = getattr(config, "use_bidirectional_attention", False)
    one_way = getattr(config, "is_decoder", False) or not (masked or both_ways)
    return one_way and getattr(config, "is_causal", True) and not config.is_encoder_decoder


def special_tokens(tokenizer: Any) -> dict[str, str]:
    """Return the token of each role, as in `{"sep_token": "[SEP]"}`."""
    return {k: v for k, v in tokenizer.special_tokens_map.items() if isinstance(v, str)}


def config_of(network: Any) -> dict[str, Any]:
    """Return the JSON values that `rebuild_network` takes."""
    return json.loads(network.config.to_json_string())


def taken_apart(network: Any) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Return JSON values and weights. One with two names, as a tied head has, comes once."""
    tied = _second_names(network)
    weights = {name: weight for name, weight in network.state_dict().items() if name not in tied}
    return {"network": config_of(network), "tied": tied}, weights


def _second_names(network: Any) -> dict[str, str]:
    first = {weight: name for name, weight in network.named_parameters()}
    named = network.named_parameters(remove_duplicate=False)
    return {name: first[weight] for name, weight in named if name != first[weight]}


def rebuild_network(
    config: dict[str, Any],
    weights: dict[str, torch.Tensor],
    auto_class: str = "AutoModel",
    tied: dict[str, str] | None = None,
) -> Any:
    """Build a saved network, with no download. Parts that do not fit raise a `ValueError`."""
    # These entries could name code on the Hub, which the library would fetch and run.
    plain = {k: v for k, v in config.items() if "implementation" not in k and k != "auto_map"}
    try:
        with torch.random.fork_rng(devices=[]), quietly():
            shape = transformers.AutoConfig.for_model(**plain)
            if getattr(shape, "num_hidden_layers", 0) > max(len(weights), 100):
                raise ValueError("it has too many layers")
            network = getattr(transformers, auto_class).from_config(shape, trust_remote_code=False)
        # Flan-T5's head is its own, though its configuration has it tied.
        for name in () if tied is None else _second_names(network).keys() - tied.keys():
            owner, _, own = name.rpartition(".")
            setattr(network.get_submodule(owner), own, deepcopy(network.get_parameter(name)))
        seconds = {name: weights[first] for name, first in (tied or {}).items()}
        network.float().load_state_dict(weights | seconds)
    except Exception as error:  # The library's errors have no common base.
        raise ValueError(f"the network does not fit its configuration: {error}") from error
    return network.eval()


def with_new_head(body: Any, auto_class: str, outputs: int) -> Any:
    """Copy a network without a head into the stock one that has. A `ValueError` says why not."""
    config = deepcopy(body.config)
    config.num_labels, config.problem_type, config.use_cache = outputs, None, False
    try:
        with quietly():
            network = getattr(transformers, auto_class).from_config(config, trust_remote_code=False)
    except ValueError as error:
        raise ValueError(f"transformers has no {auto_class} for {config.model_type}") from error
    missing = network.float().base_model.load_state_dict(body.state_dict(), strict=False)[0]
    if drawn := [name for name in missing if "pooler" not in name.split(".")]:
        raise ValueError(f"it lacks {drawn[0]}, which a {type(network).__name__} needs")
    return network


def positions(network: Any) -> float:
    """Return the most tokens that the network has positions for, which may be infinite."""
    count = getattr(network.config, "max_position_embeddings", None) or -1
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        count -= padding + 1  # RoBERTa and its kin count on from the padding token's id.
    return count if count > 0 else math.inf


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the library's bars and reports out of the log. A caller's own settings are restored."""
    switches: Any = transformers.utils.logging
    shown, verbosity = switches.is_progress_bar_enabled(), switches.get_verbosity()
    switches.disable_progress_bar()
    switches.set_verbosity_error()
    try:
        yield
    finally:
        switches.set_verbosity(verbosity)
        if shown:
            switches.enable_progress_bar()


def _fetch_tokenizer(files: ModelFiles) -> None:
    """Without a vocabulary, the library would make a tokenizer that knows no word."""
    if not files.find("tokenizer.json"):
        if not any(map(files.find, (*_VOCABULARIES, "spm.model", "tokenizer.model"))):
            raise files.lacking("tokenizer.json", " Save the tokenizer beside the weights.")
        files.find("merges.txt")
    for name in _EXTRAS:
        files.find(name)
