"""A saved model's embeddings, read as word vectors."""

from pathlib import Path

from newtoncg.data.vectors.search import Source
from newtoncg.errors import InputError
from newtoncg.inference.scorers.neural import NeuralScorer
from newtoncg.tasks.saved import load


def saved_words(folder: Path) -> Source:
    """Return the model's whole words, without pieces such as `##ing` and markers like `[PAD]`."""
    model = load(folder, device="cpu")
    scorer = getattr(model, "scorer", model)
    if not isinstance(scorer, NeuralScorer):
        raise InputError(
            f"{folder}: this {scorer.kind} model has no word vectors. Name a neural "
            "classifier or a vector file."
        )
    tokenizer, vectors = scorer.tokenizer, scorer.network.embedding.weight.detach().float().numpy()
    markers = {i for i, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    words = [
        (word, index)
        for index in range(tokenizer.get_vocab_size())
        if index not in markers
        and (word := tokenizer.decode([index]).strip())
        and tokenizer.encode(word, add_special_tokens=False).ids == [index]
    ]
    return lambda: ((word, vectors[index].copy) for word, index in words)
