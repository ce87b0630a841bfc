import pytest

from wbd.models.encoder.subwords import get_script
from wbd.models.ngram_network import get_category


@pytest.mark.parametrize(
    ("character", "category", "script"),
    [
        ("\u0e34", "Mn", "THAI"),
        ("\u0301", "Mn", "COMBINING"),
        ("\u17b6", "Mc", "KHMER"),
        ("ก", "THAI", "THAI"),
        ("猫", "CJK", "CJK"),
        ("๑", "Nd", ""),
    ],
)
def test_combining_marks_have_a_script_only_in_subword_lookup(character, category, script):
    """Saved distilled models depend on `get_category`, and saved encoders on `get_script`."""
    assert (get_category(character), get_script(character)) == (category, script)
