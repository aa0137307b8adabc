from newtoncg.data.text.tokens import encode, train_tokenizer, unknown_share
from tests.toy import toy_rows

TEXTS = [text for text, _ in toy_rows()] + [
    "今天天气很好",
    "Привет, мир",
    "नमस्ते दुनिया",
    "Größe 🙂",
] * 2


def test_training_repeats_exactly():
    # Each hash table in `tokenizers` has its own random order, within one process too.
    assert len({train_tokenizer(TEXTS).to_str() for _ in range(5)}) == 1


def test_any_script_is_kept_and_only_unseen_characters_are_unknown():
    tokenizer = train_tokenizer(TEXTS)
    assert tokenizer.encode("ПРИВЕТ, 天气 Größe").tokens == ["привет", ",", "天", "气", "größe"]
    assert unknown_share(tokenizer, encode(tokenizer, TEXTS, 50)) == 0
    assert unknown_share(tokenizer, encode(tokenizer, ["apple 猫"], 50)) == 0.5


def test_long_texts_are_cut_and_empty_ones_get_a_token():
    tokenizer = train_tokenizer(TEXTS)
    tokenizer.enable_padding(length=9)
    long, empty = encode(tokenizer, ["apple pear " * 10**6, " "], max_length=2)
    assert tokenizer.decode(long.tolist()) == "apple pear"
    assert empty.tolist() == [0]
