import pytest

from rtdecode.config import Config, load_config, presets
from streams.errors import InputError


def test_the_presets_load_and_generic_is_the_default():
    assert len({repr(load_config(name)) for name in presets()}) == len(presets()) == 5
    assert load_config("generic") == Config()


def test_a_file_extends_a_preset_and_overrides_win(tmp_path):
    text = 'extends = "memory-game"\r\n[imaging]\r\nlag = 4\r\n[preprocess]\r\natlas = "a.nii"\r\n'
    (tmp_path / "lab.toml").write_text(text, encoding="utf-8-sig")
    config = load_config(
        tmp_path / "lab.toml", ["timing.method=kernel", "transitions.learn = false"]
    )
    assert (config.task.kind, config.imaging.lag, config.imaging.method) == (
        "memory-game",
        4,
        "response",
    )
    assert (config.timing.method, config.transitions.learn) == ("kernel", False)
    assert config.preprocess.atlas == str(tmp_path / "a.nii")
    assert config.without_paths().preprocess.atlas == "a.nii"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("imaging.lga=3", "unknown key imaging.lga. Did you mean imaging.lag?"),
        ("smoothing_lag=3", "Did you mean inference.smoothing_lag?"),
        ("imaging.lag=-1", ">= 0 - at `imaging.lag`"),
        ("imaging.method=svm", "auto, lda, none, response"),
        ("imaging.lag", "write it as key=value"),
    ],
)
def test_a_wrong_setting_names_its_cause(override, message):
    with pytest.raises(InputError) as error:
        load_config("generic", [override])
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[imaging\nlag = 3", "not valid TOML.*line 1"),
        ('extends = "lab.toml"', "in a circle"),
        ('extends = "memory"', "neither a file nor a preset"),
        ("a = " + "[" * 100_000, "not valid TOML"),
    ],
    ids=["syntax", "circle", "absent", "nesting"],
)
def test_a_broken_file_names_its_cause(tmp_path, text, message):
    (tmp_path / "lab.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "lab.toml")
