"""`newtoncg evaluate` for a translator."""

from dataclasses import asdict

from newtoncg.cli.output import print_json, print_table
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.inference.bleu import Band, score
from newtoncg.inference.translator import Translator


def report_scores(translator: Translator, pairs: Pairs, beam: int, json: bool) -> None:
    scores = score(translator, pairs.sources, pairs.targets, beam)
    if json:
        print_json({**asdict(scores), "skipped": len(pairs.skipped)})
        return
    print(f"Rows  {scores.rows:,}")
    print(f"Beam  {scores.beam}")
    print(f"BLEU  {scores.bleu:.2f} ({scores.bleu_signature})")
    print(f"chrF  {scores.chrf:.2f} ({scores.chrf_signature})")
    print(f"Loss  {scores.loss:.4f}")
    rows = [(_lengths(band), f"{band.rows:,}", f"{band.bleu:.2f}") for band in scores.by_length]
    print_table(["Source words", "Rows", "BLEU"], rows, "BLEU by length")


def _lengths(band: Band) -> str:
    single = band.shortest == band.longest
    return str(band.shortest) if single else f"{band.shortest} to {band.longest}"
