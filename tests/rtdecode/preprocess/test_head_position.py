import numpy as np

from benchmarks.bench_head_position import OFFSETS, STAGES, STILL, Participant


def test_a_model_decodes_alike_when_the_head_lies_10_mm_and_8_degrees_away(tmp_path):
    person, live = Participant(tmp_path), STAGES.index("live")
    still, away = (person.hits(where, 2)[:, live] for where in (STILL, OFFSETS["on all axes"]))
    # Two runs are too few to resolve 2 points, which the benchmark does. They show a lost head.
    assert away.mean() > 0.75
    assert np.mean(still == away) > 0.9
