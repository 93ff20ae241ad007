from replay.bids import open_run
from replay.timeline import run_messages
from streams.messages import Click
from tests.support.files import save, save_bold

EVENTS = """onset duration trial_type episode
-1 1.002 a 1
0 2 b 1
3 0 c 1
3 0.5 n/a 1
5 4 e 2
"""


def test_a_run_in_time_order(tmp_path):
    run = open_run(save_bold(tmp_path / "a.nii", volumes=3), save(tmp_path / "e.tsv", EVENTS))
    assert [
        (due, type(message).__name__, getattr(message, "time", None))
        for due, message in run_messages(run)
    ] == [
        (0, "RunStart", None),
        (0, "Trigger", 0),
        (0, "EpisodeStart", -1),
        (0, "Click", -1),
        (0, "Click", 0),
        (2, "Volume", None),
        (2, "StepEnd", 2),
        (3, "Click", 3),
        (3, "StepEnd", 3),
        (3, "Click", 3),
        (3.5, "EpisodeEnd", 3.5),
        (4, "Volume", None),
        (5, "EpisodeStart", 5),
        (5, "Click", 5),
        (6, "Volume", None),
        (6, "EpisodeEnd", 9),
        (6, "RunEnd", 9),
    ]
    for labels, expected in [(False, [None] * 5), (True, ["a", "b", "c", None, "e"])]:
        messages = run_messages(run, labels=labels)
        assert [sent.label for _, sent in messages if isinstance(sent, Click)] == expected
