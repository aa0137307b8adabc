"""Give each text a number."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.numbers import readings
from newtoncg.data.tables.rows import as_text
from newtoncg.errors import InputError
from newtoncg.tasks.families import UNSMOOTHED_MODELS
from newtoncg.tasks.families.text_task import TextTask, export_scorer
from newtoncg.tasks.inspection import examples_report
from newtoncg.tasks.options import MISTAKES
from newtoncg.tasks.regress.reading import Scores, read_scores
from newtoncg.tasks.report import Report, Table, figure, some_of
from newtoncg.tasks.spec import Data, Exportable, Reply, Responder

if TYPE_CHECKING:
    from newtoncg.tasks.regress.regressor import Regressor

_MANY = 10  # Different fractions. Half stars have five.


class Regress(TextTask["Regressor"]):
    model_noun = "regressor"
    data_noun = "texts with numbers"
    trainer = f"{__name__}.train:prepare"
    model_type = f"{__name__}.regressor:Regressor"
    models, score = UNSMOOTHED_MODELS, "pearson"
    evaluate_options = (MISTAKES,)

    def claims(self, data: Data) -> bool:
        """Numbers may always be codes, so this only stops where they look like measurements."""
        cells = [text for cell in data.glimpse.cells.values() if (text := as_text(cell).strip())]
        numbers = {text: min(found.values()) for text in set(cells) if (found := readings(text))}
        if data.options.literal_labels or sum(map(numbers.__contains__, cells)) < 0.9 * len(cells):
            return False
        values = set(numbers.values())
        fractions = sum(not value.is_integer() for value in values)
        seldom_repeated = len(values) > len(cells) / 2
        if fractions >= _MANY or (seldom_repeated and (fractions > 2 or len(values) > 2 * _MANY)):
            examples = some_of(list(dict.fromkeys(filter(numbers.__contains__, cells))), 3)
            joined = any("," in cell for cell in cells)
            lists = " If commas join several labels, add --task multilabel." if joined else ""
            raise InputError(
                f"{data.source}: the labels are {len(values):,} different numbers, such as "
                f"{examples}. If they are scores, add --task regress; if they are codes of "
                f"classes, add --task classify.{lists}"
            )
        return False

    def read_examples(self, source: str, options: ReadOptions, known: Sequence[str]) -> Scores:
        return read_scores(source, options)

    def inspect(self, rows: Scores, name: str) -> Report:
        values = rows.labels
        spread = {"min": min(values), "median": median(values), "mean": fmean(values)}
        spread |= {"max": max(values), "distinct": len(set(values))}
        table = Table(["", *spread], [("value", *(f"{each:,.6g}" for each in spread.values()))])
        counted = "values from {min:g} to {max:g}".format(**spread)
        return examples_report(name, rows, counted, table, "{:.15g}".format, values=spread)

    def headline(self, validation: dict[str, Any]) -> str:
        return (
            "{rows:,} rows: Pearson {shown}, RMSE {rmse:.4g} ({baseline_rmse:.4g} for the mean)"
        ).format(shown=figure(validation["pearson"]), **validation)

    def export(self, model: "Regressor") -> Exportable | None:
        scale, shift = model.scale.deviation, model.scale.mean
        return export_scorer(model, "regression", labels=["value"], scale=scale, shift=shift)

    def probe(self, model: "Regressor", texts: Sequence[str]) -> Any:
        return model.scale.scores(model.values(texts))[:, None]

    def evaluate(self, model: "Regressor", rows: Scores, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.regress.metrics import evaluate

        return evaluate(model, rows, options["mistakes"])

    def responder(self, model: "Regressor", options: Mapping[str, Any]) -> Responder:
        def answer(texts: Sequence[str]) -> list[Reply]:
            values = model.values(texts).tolist()
            pairs = zip(values, map(model.scale.rounded, values), strict=True)
            return [Reply({"value": value}, [cell], [f"{cell:.15g}"]) for value, cell in pairs]

        return Responder(["prediction"], answer)


SPEC = Regress()
