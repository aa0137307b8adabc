import pytest

from newtoncg.tasks.translate.bleu import bleu_for


@pytest.mark.parametrize(
    ("reference", "tokenizer"),
    [
        ("The word 狗 means dog, and 猫 means cat.", "13a"),
        ("개 한 마리가 공원에서 달리고 있다.", "13a"),
        ("一只狗在 New York 的公园里奔跑。", "zh"),
        ("犬が公園を走っています。", "char"),
        ("สุนัขกำลังวิ่งในสวน", "char"),
    ],
)
def test_a_nearly_right_translation_scores_well_in_any_script(reference, tokenizer):
    bleu = bleu_for([reference])
    assert 50 < bleu.corpus_score([reference[:-1]], [[reference]]).score < 100
    assert f"tok:{tokenizer}|" in str(bleu.get_signature())
