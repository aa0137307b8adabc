"""Refusing files that are no table, by the name of what they are."""

import re

from newtoncg.errors import InputError

_BINARY = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as plain xlsx or CSV",
    rb"%PDF-|\{\\rtf": "a PDF or RTF document. Save the data as CSV",
    rb"\(\xb5/\xfd": "a Zstandard archive. Unpack it first",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7-Zip or RAR archive. Unpack it first",
    rb"(?s).{257}ustar[ \0]": "a tar archive. Unpack it first",
    rb"SQLite format": "a database. Export the table as CSV",
}
_KEY = r"""(?:[\w.-]++(?: [\w.-]++){,3}|"[^"\n]*"|'[^'\n]*'):"""
_YAML_LINE = rf"{_KEY}(?: .*)?|-(?: .*)?|---|  .*"
# What the first lines of each format are, once comments and empty lines are left out.
_SURE = {
    "a gettext catalogue": r'(?:#.*\n)*+msg(?:id|ctxt) ".*"\n',
    "HTML": r"(?i)<(?:!doctype html|html|body|table)\b[^\t\n]*>\n",
    "XML": r"<\?xml |<!DOCTYPE |<[\w:]+(?: [^<>\n]*)?>\n\s*<",
    "YAML": rf"(?:---\n)?(?:{_KEY}.*\n)*(?:- {_KEY} .*\n  +\S|{_KEY}\n(?: *- | +){_KEY}\s)",
    "LIBSVM": r"(?:[-+\d.,]*(?: qid:\d+)?(?:[ \t]\d+:[-+\d.eE]+)++ *(?:#.*)?\n)++\Z",
    "ARFF": r"(?i)@relation\s.*\n@attribute\s",
    "SQL": r"(?i)(?:[^,\t\n]*;\n)*(?:create table|insert into) [^\t\n]*[(,;]\n",
    "TOML or INI": r"(?:[\w.-]+ = .*\n)*\[\[?[\w.-]+\]\]?\n[\w.-]+ ?= ?\S",
}
# These might also be texts that someone wants answered, one a line.
_LIKELY = {
    "XML": r"(?!.*>[,;|]<)<[^\t\n]*>\n",
    "YAML": rf"(?=(?:.*\n)*?{_KEY}(?: [|>]-?)?\n(?: *- |  )|(?:(?:---|- [-\[{{].*|  .*)\n)++\Z)"
    rf"(?:(?:{_YAML_LINE})\n)++\Z",
}
_COMMENT = re.compile(r"\s*(?:[#%](?: .*)?|-- .*)?")


def refuse_binary(start: bytes, name: str) -> None:
    """Refuse a file whose first bytes are those of a format that we do not read."""
    for magic, advice in _BINARY.items():
        if re.match(magic, start):
            raise InputError(f"{name} is {advice}.")


def refuse_markup(head: list[str], name: str, *, strict: bool) -> None:
    """Refuse text in a format whose keys or tags would pass for labels."""
    lines = [line.rstrip() for line in head if not _COMMENT.fullmatch(line[:1000])]
    text = "".join(f"{line}\n" for line in lines[:50])
    for kind, pattern in [*_SURE.items(), *(_LIKELY.items() if strict else ())]:
        if re.match(pattern, text):
            raise InputError(
                f"{name} looks like {kind}, which is not read. Save the texts as CSV or JSON "
                "Lines. If it is something else, say what with --format."
            )
