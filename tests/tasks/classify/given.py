"""A classifier whose answers the test dictates."""

import torch

from newtoncg.tasks.classify.classifier import Classifier


class SpelledOut:
    """Reads each text as its own probabilities, such as "0.9 0.1"."""

    kind = "spelled-out"

    def logits(self, texts):
        return torch.tensor([[float(share) for share in text.split()] for text in texts]).log()


def classifier(*labels, temperature=1.0):
    return Classifier(SpelledOut(), list(labels), temperature)
