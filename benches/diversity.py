"""How well each measure of diversity agrees with people: `diversity.py`.

The ratings are those of Tevet and Berant (2021). Each figure is Spearman's correlation over 200 or so sets.
"""

import inputs
import nludiv
import polars as pl
from common import SHARED, heading, row
from nludiv.measures.diversity import measure
from scipy.stats import spearmanr

TESTS = {"con_test": "conTest", "mcdiv_nuggets": "McDiv", "dec_test": "decTest"}
TASKS = {"prompt": "prompts", "resp": "responses", "story": "stories"}


def distinct_words(texts: list[str]) -> float:
    """The simplest rival: the share of a set's words that are different."""
    words = " ".join(texts).lower().split()
    return len(set(words)) / len(words)


if __name__ == "__main__":
    subwords, minilm = nludiv.load_encoder("subwords"), nludiv.load_encoder(inputs.MINILM)
    names = [
        "Distinct words",
        "SelfBLEU-2",
        "SelfBLEU-3",
        "SelfBLEU-4",
        "Jaccard",
        "WED, subwords",
        "WED, MiniLM",
    ]
    heading("Agreement with people", ["Sets", *names])
    for test, title in TESTS.items():
        for task, kind in TASKS.items():
            table = pl.read_csv(SHARED / f"data/diversity/{test}_200_with_hds_{task}_gen.csv")
            sets = [[text or "" for text in texts] for texts in table.select("^resp_\\d+$").rows()]
            plain = measure(sets, subwords)
            found = [list(map(distinct_words, sets)), *plain.drop("wed"), plain["wed"]]
            found.append(measure(sets, minilm)["wed"])
            ratings = table["metric_abs_hds_mean"]
            row(f"{title}, {kind}", *(f"{spearmanr(one, ratings).statistic:.2f}" for one in found))
