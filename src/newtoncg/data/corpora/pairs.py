"""Sentences and their translations, as every command receives them."""

from typing import Any

from newtoncg.data.corpora.examples import Examples, Skipped


class Pairs(Examples[str]):
    """Examples whose texts are the sources, and whose labels are the targets."""

    def __init__(self, name: str = "", **fields: Any) -> None:
        super().__init__(**{"texts": [], "labels": [], "source": name, **fields})
        self.name, self.sources, self.targets = self.source, self.texts, self.labels

    def take(self, line: int, source: str, target: str, fault: str | None = None) -> None:
        """Add a pair, or count it as skipped if it has a fault or an empty side."""
        if fault or not (source and target):
            self.skipped.append(Skipped(line, fault or ("no target" if source else "no source")))
        else:
            self.add(line, source, target)
