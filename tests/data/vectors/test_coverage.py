from string import ascii_lowercase

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from newtoncg.data.vectors.coverage import MULTILINGUAL, warn_if_foreign

ENGLISH, RUSSIAN, CHINESE = (
    "liked this film, 10/10 @qzx_kw http://t.co/zqxjkvw",
    "нам понравился фильм",
    "我们喜欢这部电影",
)


def word_pieces(*known):
    """Knows English, the Russian letters and whatever else is given."""
    letters = {*ascii_lowercase, *RUSSIAN}
    tokens = {"[UNK]", "liked", "this", "film", *letters, *(f"##{x}" for x in letters), *known}
    tokenizer = Tokenizer(models.WordPiece({token: i for i, token in enumerate(sorted(tokens))}))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def byte_pairs():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([ENGLISH], trainer)
    return tokenizer


@pytest.mark.parametrize("make", [word_pieces, byte_pairs])
@pytest.mark.parametrize(
    ("text", "warned"), [(ENGLISH, False), ("", False), (RUSSIAN, True), (CHINESE, True)]
)
def test_only_texts_in_another_language_are_warned_of(make, text, warned, caplog):
    warn_if_foreign(make(), [text], "english")
    assert (f"--embeddings {MULTILINGUAL}" in caplog.text) == warned


def test_a_token_for_each_chinese_character_is_knowledge(caplog):
    warn_if_foreign(word_pieces(CHINESE[0], *(f"##{x}" for x in CHINESE)), [CHINESE], "chinese")
    assert not caplog.text


def test_the_multilingual_model_is_not_its_own_remedy(caplog):
    warn_if_foreign(word_pieces(), [CHINESE], MULTILINGUAL)
    assert "Try --model ngram" in caplog.text
