"""Sentences and their translations, as every command receives them."""

from newtoncg.data.corpora.examples import Examples


class Pairs(Examples[str]):
    """Examples whose texts are the sources, and whose labels are the targets."""

    @property
    def sources(self) -> list[str]:
        return self.texts

    @property
    def targets(self) -> list[str]:
        return self.labels
