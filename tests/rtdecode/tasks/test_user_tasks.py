"""Tasks that users describe, from a file to decoded steps."""

import numpy as np
import pytest

import rtdecode
from replay.bids import open_run
from streams.errors import InputError
from tests.support.core import labels, messages, notices, play, steps, write_task

COUNTER = """
from rtdecode import Move, Task

class Counter(Task):
    start = 0

    def moves(self, state):
        if state < 3:
            yield Move(("look", "add"), state + 1, weight=2)
            yield Move(("look", "skip"), state)

    def is_final(self, state):
        return state == 3
"""


def algebra(rng):
    idle = [["off_task"] * rng.integers(2) for _ in range(6)]
    return [["read", *pause, "transform", "compute", "answer"] for pause in idle]


def counting(rng):
    turns = [["add", "add", "add"] for _ in range(4)]
    for episode in turns:
        episode.insert(rng.integers(3), "skip")
    return [[step for last in episode for step in ("look", last)] for episode in turns]


def shuffled(rng):
    return [rng.permutation(list("abcd")).tolist() for _ in range(4)]


def check(paths, model):
    outputs = play(messages(open_run(paths[0])), model)
    assert labels(outputs, "offline") == open_run(paths[0]).events(labels=True).label
    return outputs


def test_the_algebra_tutor_example(tmp_path):
    paths = write_task(tmp_path, algebra)
    outputs = check(paths, rtdecode.fit(paths[1:], "algebra-tutor"))
    assert steps(outputs)[-1].state == "solved"


def test_a_python_task_is_not_needed_once_the_model_is_fitted(tmp_path):
    paths = write_task(tmp_path / "bids", counting)
    (tmp_path / "counter.py").write_text(COUNTER)
    (tmp_path / "task.toml").write_text('[task]\npython = "counter.py:Counter"')
    rtdecode.fit(paths[1:], tmp_path / "task.toml").save(tmp_path / "model")
    (tmp_path / "counter.py").unlink()
    model = rtdecode.Model.load(tmp_path / "model")
    assert model.config.task.python == "counter.py:Counter"
    assert steps(check(paths, model))[-1].state == "3"


def test_once_per_episode_gives_each_category_once_even_without_imaging(tmp_path):
    paths = write_task(tmp_path, shuffled, strength=0)
    model = rtdecode.fit(paths[1:], overrides={"task.once_per_episode": True})
    outputs = play(messages(open_run(paths[0])), model)
    for stage in ("smoothed", "offline"):
        assert (np.sort(np.reshape(labels(outputs, stage), (4, 4))) == list("abcd")).all()


def test_more_steps_than_the_task_allows_begin_a_new_episode(tmp_path):
    paths = write_task(tmp_path, shuffled)
    model = rtdecode.fit(paths[1:], overrides={"task.once_per_episode": True})
    unbroken = [m for m in messages(open_run(paths[0])) if "Episode" not in type(m).__name__]
    outputs = play(unbroken, model)
    assert notices(outputs).count(("warning", "lost")) == 3
    assert [step.episode for step in steps(outputs)] == np.repeat(range(4), 4).tolist()


def test_steps_with_no_duration_and_a_category_that_never_occurs(tmp_path):
    paths = write_task(tmp_path, shuffled, duration=0.0, strength=1.0)
    check(paths, rtdecode.fit(paths[1:], overrides={"task.categories": list("abcde")}))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (
            'categories = ["a", "b", "c", "dd"]',
            'is a "d", which the task does not have. Did you mean "dd"',
        ),
        (
            'edges = [{from = "x", to = "x", steps = "a"}, {from = "y", to = "x", steps = "b"}]',
            'the state "y"',
        ),
        (
            'edges = [{from="x", to="x", steps="a"}, {from="x", to="x", steps=["a", "b"]}]',
            "same number",
        ),
        ('python = "absent.py:Task"', "my_task.py:MyTask"),
        ('kind = "graph"', "needs task.edges"),
    ],
)
def test_a_task_that_cannot_work_says_why(tmp_path, task, message):
    write_task(tmp_path / "bids", shuffled, n_runs=2)
    (tmp_path / "task.toml").write_text(f"[task]\n{task}")
    with pytest.raises(InputError, match=message):
        rtdecode.fit(tmp_path / "bids", tmp_path / "task.toml")
