"""How a language model may be asked to continue a text."""

from newtoncg.tasks.options import Option

TEMPERATURE = Option(
    "temperature", float, 0.8, "How freely a language model draws tokens; 0 is greedy.", 0, 100
)
MAX_TOKENS = Option(
    "max_tokens", int, 100, "The most tokens to add to each prompt, up to 100,000.", 1, 100_000
)
SEED = Option("seed", int, 0, "Fixes the tokens that are drawn.", 0, 2**32 - 1)
