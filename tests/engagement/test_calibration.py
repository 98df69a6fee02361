import nludiv
import numpy as np
import polars as pl
import pytest
from nludiv import engagement


@pytest.fixture(scope="module")
def log():
    """Synthetic: of 600 replies a fifth fail openly, and in version b as many fail with no trace."""
    rng = np.random.default_rng(0)
    rows = []
    for at, luck in enumerate(rng.random(600)):
        version, system = (
            "b" if at % 6 == 0 else "a",
            "Playing jazz." if luck > 0.2 else "Sorry, I didn't understand.",
        )
        failed = luck < (0.4 if version == "b" else 0.2)
        rows.append((f"user{at}@mail.com", 0, "play jazz", system, version, "A" if failed else "F"))
    return pl.DataFrame(rows, ["dialogue_id", "turn", "user", "system", "version", "verdict"], orient="row")


def labelled(log, **options):
    sheet = engagement.sample(log, mask=False, **options).drop("label")
    return sheet.join(log.select("dialogue_id", "turn", label="verdict"), ["dialogue_id", "turn"])


def truth(log, **options):
    return engagement.score(log.rename({"verdict": "label"}), **options)


def test_the_interval_covers_what_the_labeller_misses(log):
    true = truth(log, by="version").groups["score"]
    assert engagement.score(log, by="version").groups["score_low"][1] > true[1]
    found = [
        engagement.score(log, by="version", calibrate=labelled(log, size=80, by="version", seed=seed)).groups
        for seed in range(40)
    ]
    covered = np.mean(
        [((g["score_low"] <= true) & (true <= g["score_high"])).to_numpy() for g in found], axis=0
    )
    assert (covered >= 0.85).all()
    assert np.mean([g["score"] for g in found], axis=0) == pytest.approx(true.to_numpy(), abs=0.01)
    assert found[0]["sampled"].to_list() == [40, 40]


def test_a_good_labeller_narrows_the_interval_and_a_blind_one_still_gets_a_score(log):
    blind = log.with_columns(user=pl.lit("включи джаз пожалуйста"), system=pl.lit("Включаю джаз для вас."))
    assert engagement.score(blind).score is None
    good, poor = (engagement.score(t, calibrate=labelled(t, size=100)).summary for t in (log, blind))
    assert poor["score_low"] < truth(log).score < poor["score_high"]
    assert good["score_high"] - good["score_low"] < 0.7 * (poor["score_high"] - poor["score_low"])


def test_verdicts_on_every_dialogue_give_the_true_rates(log):
    found, true = engagement.score(log, calibrate=labelled(log, size=1000)).summary, truth(log).summary
    assert found["success_rate"] == pytest.approx(true["success_rate"])
    assert (found["score_low"], found["score"], found["score_high"]) == pytest.approx([true["score"]] * 3)


def test_the_draw_does_not_depend_on_the_order_of_rows(log):
    assert engagement.sample(log, size=9).equals(engagement.sample(log.reverse(), size=9))


def test_a_group_with_no_verdict_has_no_score(log):
    groups = engagement.score(log, by="dialogue_id", calibrate=labelled(log, size=5)).groups
    assert (groups.height, groups["score"].count()) == (600, 5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda sheet: sheet[1:], "deleted"),
        (lambda sheet: pl.concat([sheet, sheet[:1]]), "turns were added"),
        (lambda sheet: sheet.with_columns(sheet["label"].scatter(2, None)), "1 of the sample's 20 turns"),
        (lambda sheet: sheet.select("dialogue_id", "turn", "label"), "has no column 'place'"),
        (lambda sheet: sheet.with_columns(pl.col("place") + 1), "not drawn from this log"),
        (lambda sheet: sheet.with_columns(label=pl.lit("good")), "unknown status"),
    ],
)
def test_a_sample_that_is_not_whole_is_refused(log, change, cause):
    with pytest.raises(nludiv.InputError, match=cause):
        engagement.score(log, calibrate=change(labelled(log, size=20)))


def test_a_sample_of_another_log_is_refused(log):
    with pytest.raises(nludiv.InputError, match="not drawn from this log"):
        engagement.score(log[:-1], calibrate=labelled(log, size=20))


def test_a_masked_and_sorted_sheet_calibrates_the_raw_log(log, cli):
    log.write_csv("log.csv")
    assert (
        cli("engagement", "sample", "log.csv", "--size", 50, "-o", "drawn.csv", "--json").json["sampled"]
        == 50
    )
    sheet, raw = pl.read_csv("drawn.csv"), labelled(log, size=50)
    assert not sheet["dialogue_id"].str.contains("@").any()
    sheet.drop("label").join(raw.select("draw", "label"), "draw").sort("system").write_csv(
        "done.csv", separator=";"
    )
    arguments = ("engagement", "score", "log.csv", "--calibrate", "done.csv")
    assert cli(*arguments, "--json").json["score"] == pytest.approx(
        engagement.score(log, calibrate=raw).score
    )
    assert "verdicts on 50 of them" in cli(*arguments, "--by", "version", "--report", "out.html").out
