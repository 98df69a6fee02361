import subprocess
import sys
from dataclasses import dataclass

import nludiv
import pytest
from nludiv.base.settings import setting, settings_of
from nludiv.selection.methods import METHODS
from nludiv.selection.methods.method import Method
from nludiv.selection.options import SETTINGS

LOG = [
    {"text": text, "count": at + 1, "who": "ann"} for at, text in enumerate(["go", "Stop", "stop it", "up"])
]


@dataclass(frozen=True, kw_only=True)
class Nearest(Method):
    target: int = setting(1, "The count to be near.")

    def scores(self, candidates):
        return -abs(candidates.counts() - self.target)

    def columns(self, picked):
        return [(picked["count"] - self.target).alias("off")]


def test_a_method_brings_its_settings_scores_and_columns(monkeypatch):
    monkeypatch.setitem(METHODS, "nearest", Nearest)
    monkeypatch.setitem(SETTINGS, "target", settings_of(Nearest)["target"])
    tests = nludiv.select(LOG, method="nearest", target=4, size=2).tests
    assert tests.select("text", "off").rows() == [("up", 0), ("stop it", -1)]
    assert nludiv.compare(LOG, methods=["nearest"], target=4, size=2, encoder="subwords").table.height == 2
    with pytest.raises(nludiv.InputError, match="target applies only to the method nearest"):
        nludiv.select(LOG, target=4)


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="sise"):
        nludiv.select(LOG, sise=3)
    with pytest.raises(TypeError, match="method"):
        nludiv.compare(LOG, method="psa")


def test_the_flags_of_all_settings_load_no_heavy_library():
    probe = "import sys, nludiv.cli; assert not {'numpy', 'polars'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", probe], check=True)
