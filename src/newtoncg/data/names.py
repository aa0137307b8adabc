"""What people call their columns and their classes: the evidence that a file's words give."""

import locale
import re
from collections.abc import Iterable
from enum import Enum, auto


class Role(Enum):
    """What a column's name says about its content."""

    TEXT = auto()
    TITLE = auto()  # joins the text
    LABEL = auto()
    CATEGORY = auto()  # the label, unless a column is plainly called so
    GRADE = auto()  # the label, unless another column could be
    DETAIL = auto()  # a usual name for a column that may hold anything
    OTHER = auto()  # never the text or the label


LABEL_ROLES = (Role.LABEL, Role.CATEGORY, Role.GRADE)
TEXT_ROLES = (Role.TEXT, Role.TITLE)
USUAL_LABELS = {"pos", "neg", "neu", "positive", "negative", "neutral", "spam", "ham"}
USUAL_LABELS |= {"true", "false"}
SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"}
FASTTEXT_PREFIX = "__label__"

_WORDS = {
    Role.TEXT: """text sentence review body content message msg sms tweet post comment utterance
        query anchor question document doc description abstract article phrase feedback input prompt
        narrative transcript pattern example texte texto testo tekst satz frase kommentar
        nachricht commentaire comentario mensaje текст 文本 内容 评论 句子 テキスト 本文 텍스트""",
    Role.TITLE: "title headline subject summary titel titre titulo título заголовок 标题",
    Role.LABEL: """label lbl class classe klasse clase etiqueta etiquette étiquette
        метка класс 标签 ラベル 레이블""",
    Role.CATEGORY: """category categories classes classification target sentiment polarity intent
        topic tag emotion genre stance y kategorie catégorie categorie categoria categoría
        subcategory sentimiento категория 类别 分类 カテゴリ""",
    Role.GRADE: "rating star score grade type",
    Role.DETAIL: "name word author user source language lang country product note value completion",
    Role.OTHER: """id idx index uid uuid guid key no nr row unnamed date time timestamp datetime
        created updated at url link path file filename split fold set length len count confidence
        probability weight datum fecha""",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_SIDES = {
    "source": {"source", "src", "input", "original", "quelle", "原文"},
    "target": {"target", "tgt", "trg", "output", "translation", "reference", "ziel", "译文"},
}
# The names that Python's locales lack, each group after its code.
_OTHER_LANGUAGES = """ar arabic, bn bengali, de allemand deu ger, en anglais eng englisch inglés
    английский 英文 英語, es español spa spanisch, fa persian, fr fra français französisch,
    hi hindi, id indonesian, it italienisch, ja jpn 日本語, ru rus русский, sw swahili, ta tamil,
    uk ukrainian, ur urdu, vi vietnamese, zh chinese zho 中文"""
_LANGUAGES = {
    **{n.partition("_")[0]: n.partition("_")[0] for n in locale.locale_alias if len(n) > 1},
    **{n: to.partition("_")[0] for n, to in locale.locale_alias.items() if n[2:].isalpha()},
    **{name: group.split()[0] for group in _OTHER_LANGUAGES.split(",") for name in group.split()},
}
_REGION = re.compile(r"(?i)(?<=^[a-z]{2})[-_]([a-z]{2}|han[st])$|\s*\(.*\)$")  # en-US, English (US)
_HALF = re.compile(r"[ _.#-]*[12]$|[ _.-](a|b|pair|left|right)$|(?<=text)[ab]$|(?<=sentence)[ab]$")
_PAIRS = """hypothesis/premise hypothesis/text answer/question passage/question question/sentence
    document/query passage/query claim/evidence prompt/response"""
_DIALOGUES = """role/content from/value instruction/output instruction/response prompt/completion
    prompt/response chosen/rejected"""


def role_of(name: str) -> Role | None:
    """Return the role that a name such as `Label`, `reviewText` or `user_id` suggests.

    The last word decides, as in English compounds, with two exceptions: `label_text` and
    `class index` are labels, and `text_a` is text. A `predicted_label` has no claim to be one.
    """
    words = words_of(name)
    if words[-2:] == ["value", "choices"]:  # however deep an annotation tool nests them
        return Role.LABEL
    if not words or len(words) > 4:
        return None
    first, last = (_ROLES.get(w) or _ROLES.get(w.removesuffix("s")) for w in (words[0], words[-1]))
    if len(words) == 1:
        return last
    if {"pred", "predicted", "prediction", "suggested"}.intersection(words):
        return Role.DETAIL if last in LABEL_ROLES or first in LABEL_ROLES else last
    if first in (Role.LABEL, Role.CATEGORY) and words[-1] in ("text", "name", "id", "index"):
        return Role.CATEGORY
    role = first if words[0] in ("text", "label") and last in (None, Role.DETAIL) else last
    return Role.CATEGORY if role is Role.LABEL else role


def plain_role(cell: str) -> Role | None:
    """Return the role of `review_text` or `Review Text`; `good review` is more likely a text."""
    phrase = any(word.islower() for word in cell.split()[1:])
    return role_of(cell) if is_name(cell) and not phrase else None


def language_of(name: str) -> str | None:
    """Return the code of the one language in a name such as `de-AT` or `German text`."""
    words = words_of(_REGION.sub("", name[:60].strip()))
    codes = {_LANGUAGES[word] for word in words if word in _LANGUAGES}
    usual = all(word in _LANGUAGES or side_of(word) or role_of(word) for word in words)
    return codes.pop() if len(codes) == 1 and usual and not words[2:] and is_name(name) else None


def side_of(name: str) -> str | None:
    """Return `source` or `target` for a name such as `src` or `target_text`."""
    words = words_of(name) if is_name(name) else ()
    return next((side for side, usual in _SIDES.items() if usual.intersection(words)), None)


def looks_paired(first: str, second: str) -> bool:
    """Whether two columns are named as the texts of a pair, like `sentence1` and `sentence2`."""
    stems = {_HALF.sub("", name.strip().casefold()) for name in (first, second)}
    return len(stems) == 1 or "/".join(sorted(stems)) in _PAIRS.split()


def is_dialogue(names: Iterable[str]) -> bool:
    """Whether columns are named as those of messages, or of prompts and their answers."""
    ends = {name.rpartition(".")[2].strip().casefold() for name in names}
    return any(ends.issuperset(pair.split("/")) for pair in _DIALOGUES.split())


def words_of(name: str) -> list[str]:
    """Return the words of a name such as `user_id` or `reviewText`, in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:60]).casefold())


def is_name(cell: str) -> bool:
    """Whether a cell could name a column: short, and neither a number nor a sentence."""
    short = len(cell) <= 40 and len(cell.split()) <= 4
    return short and not is_number(cell) and not cell.endswith(("!", "?", ".", "。"))


def is_number(cell: str) -> bool:
    """Whether a cell is made of digits and their punctuation, as numbers and dates are."""
    return re.fullmatch(r"[-+$€£]?\.?\d[-+\d\s.,:/%eETZ]*", cell) is not None
