"""`newtoncg evaluate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from newtoncg.cli.output import JsonFlag, print_json, print_table, printable, shorten
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.cli.task_flags import BeamFlag, TargetFlag, refuse_flags
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.corpora.read_pairs import read_pairs
from newtoncg.data.options import NO_OPTIONS
from newtoncg.errors import InputError

if TYPE_CHECKING:
    from newtoncg.inference.metrics import Evaluation

_MISTAKES = 10
_WIDEST_MATRIX = 12
_CONFUSIONS_SHOWN = 15


def evaluate(
    folder: Path,
    data: str,
    /,
    *,
    mistakes: Annotated[int, Parameter(validator=validators.Number(gte=0))] = _MISTAKES,
    target: TargetFlag = None,
    beam: BeamFlag = None,
    device: str = "auto",
    json: JsonFlag = False,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Score a saved model on labelled text or on sentence pairs.

    Parameters
    ----------
    folder
        The saved model.
    data
        A file or folder of labelled text, or `imdb`. For a translator, pairs or sources.
    mistakes
        How many of the most confident mistakes to show.
    device
        cpu, cuda or cuda:N. auto takes CUDA when there is one.
    """
    from newtoncg.inference.saved import load
    from newtoncg.inference.translator import BEAM, Translator

    model = load(folder, device=device)
    options = replace(options, trained_on=model.columns)
    if isinstance(model, Translator):
        from newtoncg.cli.evaluate_translator import report_scores

        refuse_flags(folder, "translator", mistakes=mistakes != _MISTAKES)
        with _noting(f"{folder} is a translator, so DATA must hold sentence pairs."):
            pairs = read_pairs(data, options, target)
        report_scores(model, pairs, beam or BEAM, json)
    else:
        from newtoncg.inference import metrics

        refuse_flags(folder, "classifier", target=target, beam=beam)
        with _noting(f"{folder} is a classifier, so DATA must hold labelled texts."):
            examples = read_examples(data, options, known_labels=model.labels)
        _report(metrics.evaluate(model, examples, mistakes), json)


@contextmanager
def _noting(note: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.add_note(note)
        raise


def _report(result: "Evaluation", json: bool) -> None:
    if json:
        print_json(asdict(result))
        return
    _print_summary(result)
    _print_classes(result)
    if len(result.classes) <= _WIDEST_MATRIX:
        _print_confusion_matrix(result)
    else:
        _print_commonest_confusions(result)
    _print_mistakes(result)


def _print_summary(result: "Evaluation") -> None:
    print(f"Rows      {result.rows:,}")
    print(
        f"Accuracy  {result.accuracy:.1%} (majority baseline {result.majority_accuracy:.1%}: "
        f"always {printable(result.majority_label)})"
    )
    print(f"Macro F1  {result.macro_f1:.3f}")
    print(f"Loss      {result.loss:.4f}")


def _print_classes(result: "Evaluation") -> None:
    rows = [
        (
            f"{label} (never seen in training)" if label in result.unseen_labels else label,
            f"{scores.rows:,}",
            *(f"{share:.3f}" for share in (scores.precision, scores.recall, scores.f1)),
        )
        for label, scores in result.classes.items()
    ]
    print_table(["Label", "Rows", "Precision", "Recall", "F1"], rows)


def _print_confusion_matrix(result: "Evaluation") -> None:
    """Long labels would not fit above the columns, so those are numbered instead."""
    labels = [label for label in result.classes if label not in result.unseen_labels]
    numbered = sum(len(label) + 2 for label in labels) > 60
    heads = {label: f"#{n}" if numbered else label for n, label in enumerate(result.classes, 1)}
    rows = [
        (
            f"{heads[label]} {label}" if numbered else label,
            *(f"{counts.get(prediction, 0):,}" for prediction in labels),
        )
        for label, counts in result.confusion.items()
    ]
    title = "Confusion matrix (a row for each label, a column for each prediction)"
    print_table(["", *(heads[label] for label in labels)], rows, title)


def _print_commonest_confusions(result: "Evaluation") -> None:
    pairs = [
        (label, prediction, rows)
        for label, counts in result.confusion.items()
        for prediction, rows in counts.items()
        if prediction != label
    ]
    pairs.sort(key=lambda pair: -pair[2])
    if pairs:
        title = "Commonest confusions (--json has the whole confusion matrix)"
        print_table(["Label", "Prediction", "Rows"], pairs[:_CONFUSIONS_SHOWN], title)


def _print_mistakes(result: "Evaluation") -> None:
    rows = [
        (row.line or "", row.label, row.prediction, f"{row.probability:.3f}", shorten(row.text))
        for row in result.mistakes
    ]
    if rows:
        print_table(["Line", "Label", "Prediction", "Probability", "Text"], rows, "Worst mistakes")
