"""Words, their states, their features and their subwords."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from newtoncg.data.tagged.features import find_features, learn_features
from newtoncg.data.tagged.schemes import PREFIXED, entities
from newtoncg.data.tagged.states import States
from newtoncg.data.tagged.subwords import SPECIAL, windows
from newtoncg.data.tagged.words import cut, spell


def test_cutting():
    text = " BRCA1-linked cafe\u0301, 北京 हिन्दी\u200b!"
    assert spell(text, cut(text)) == ["BRCA1", "-", "linked", "café", ",", "北", "京", "हिन्दी", "!"]


@given(st.lists(st.sampled_from(["O", "B-a", "I-a", "B-b", "I-b"]), min_size=1))
def test_entities_become_a_permitted_path_and_back(tags):
    spans = entities(tags, PREFIXED)
    states = States.learn(spans)
    path = states.encode(spans, len(tags))
    assert states.decode(path) == spans
    assert not states.transitions()[path[:-1], path[1:]].any()
    assert not states.edges([len(tags)])[np.arange(len(tags)), path].any()


def test_features_stay_inside_their_sentence():
    names, (sights, features) = learn_features([["Ada", "flew"], ["Ben"]], 1000)
    rows = (sights @ features).toarray()
    assert {"0:=Ada", "1:wflew", "-1:w"} <= {names[i] for i in rows[0].nonzero()[0]}
    sights, features = find_features([["Ben"]], {name: i for i, name in enumerate(names)})
    assert ((sights @ features).toarray() == rows[2]).all()


@given(
    st.lists(st.lists(st.text("ab", min_size=1, max_size=3), max_size=9), max_size=3),
    st.integers(5, 12),
)
def test_windows_hold_each_words_pieces_once(sentences, most):
    vocabulary = {"[UNK]": 0, "<": 1, ">": 2, "a": 3, "b": 4, "##a": 5, "##b": 6}
    tokenizer = Tokenizer(models.WordPiece(vocabulary))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing("< $A >", None, [("<", 1), (">", 2)])
    words = [word for sentence in sentences for word in sentence]
    spelled = [""] * len(words)
    for ids, owners in windows(tokenizer, sentences, most):
        assert 2 < len(ids) <= most
        assert (ids[0], ids[-1], owners[0], owners[-1]) == (1, 2, SPECIAL, SPECIAL)
        for piece, owner in zip(ids[1:-1], owners[1:-1], strict=True):
            spelled[owner] += tokenizer.id_to_token(piece).lstrip("#")
    assert spelled == words
