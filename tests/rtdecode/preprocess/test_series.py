import logging

import numpy as np
import pytest

from rtdecode.preprocess import (
    PreprocessSettings,
    RunPreprocessor,
    build_space,
    first_usable,
    reduce_run,
)
from streams.errors import InputError

SETTINGS = PreprocessSettings()
AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])
SPOILERS = {
    "zero": lambda volume: volume * 0,
    "nan": lambda volume: volume * np.nan,
    "huge": lambda volume: volume * 1e300,
    "bright": lambda volume: volume * 1.5,
    "part written": lambda volume: volume * (np.arange(10) < 7)[:, None],
}


@pytest.fixture
def volumes():
    rng = np.random.default_rng(0)
    return rng.uniform(600, 1000, (12, 10, 1)) + rng.normal(0, 4, (30, 12, 10, 1))


@pytest.fixture
def space(volumes):
    return build_space(volumes[0].copy(), AFFINE, SETTINGS)


def test_each_voxel_is_a_region_and_passes_unchanged(space, volumes):
    regions, weights = reduce_run(space, SETTINGS, volumes, AFFINE)
    np.testing.assert_array_equal([space.paint(row) for row in regions], volumes)
    assert weights.tolist() == [0] + [1] * 29


def test_the_log_names_the_skipped_stages_once(caplog):
    volumes = np.random.default_rng(0).normal(100, 1, (3, 7, 13, 2))
    with caplog.at_level(logging.INFO):
        space = build_space(volumes[0], AFFINE, SETTINGS)
        for _ in range(3):
            reduce_run(space, SETTINGS, volumes, AFFINE)
    assert len(caplog.messages) == 1
    assert "Skipping realignment" in caplog.text
    assert "7×13×2" in caplog.text


def test_a_block_of_region_series_is_not_taken_for_a_head():
    volume = np.random.default_rng(0).uniform(600, 1000, (16, 16, 8))
    space = build_space(volume, AFFINE, SETTINGS)
    assert (space.realigned, space.n_regions) == (False, volume.size)


def test_a_large_thin_slab_is_masked_and_divided_into_cubes():
    x, y, _ = np.indices((96, 96, 4))
    disc = np.hypot(x - 48, y - 48) < 35
    volume = 800 * disc + np.random.default_rng(0).uniform(1, 20, disc.shape)
    space = build_space(volume, AFFINE, SETTINGS)
    np.testing.assert_array_equal(space.mask, disc)
    assert np.bincount(space.labels.ravel())[1:].max() == 64


def test_voxels_without_signal_are_no_regions(volumes):
    volumes[:, 0, :3, 0] = [0, np.nan, np.inf]
    assert build_space(volumes[0], AFFINE, SETTINGS).n_regions == 117


def test_a_voxel_that_fails_keeps_its_last_value(space, volumes):
    volumes[10:12, 0, 0] = np.nan
    regions, weights = reduce_run(space, SETTINGS, volumes, AFFINE)
    assert regions[9, 0] == regions[10, 0] == regions[11, 0] != regions[12, 0]
    assert weights[1:].min() == 1


def test_a_voxel_that_a_run_lacks_is_counted_and_held_constant(space, volumes):
    volumes[:, 0, 0] = np.nan
    run = RunPreprocessor(space, SETTINGS, volumes[0], AFFINE)
    regions = np.array([run.process(volume).regions for volume in volumes])
    assert run.missing_regions == 1
    assert set(regions[:, 0]) == {space.levels[0]}
    np.testing.assert_array_equal(regions[:, 1:], volumes.reshape(30, -1)[:, 1:])


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
@pytest.mark.parametrize("index", [0, 1, 15])
def test_a_spoiled_volume_has_no_weight_and_spares_the_rest(space, volumes, spoil, index):
    clean, _ = reduce_run(space, SETTINGS, volumes, AFFINE)
    volumes[index] = spoil(volumes[index])
    regions, weights = reduce_run(space, SETTINGS, volumes, AFFINE)
    assert np.isfinite(regions).all()
    assert weights[index] == 0
    assert (weights > 0).sum() >= 27
    np.testing.assert_array_equal(regions[weights > 0], clean[weights > 0])


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_spoiled_volume_does_not_become_the_template(volumes, spoil):
    volumes[0] = spoil(volumes[0])
    np.testing.assert_array_equal(first_usable(volumes), volumes[1])


def test_blank_runs_are_refused(space, volumes):
    with pytest.raises(InputError, match="mask is empty"):
        build_space(volumes[0] * 0, AFFINE, SETTINGS)
    with pytest.raises(InputError, match="mask is empty"):
        first_usable(volumes * np.nan)
    with pytest.raises(InputError, match="blank"):
        reduce_run(space, SETTINGS, volumes * 0, AFFINE)


def test_flipped_and_swapped_axes_give_the_same_regions(space, volumes):
    turned = volumes[:, ::-1].transpose(0, 2, 1, 3)
    affine = np.array([[0, -3, 0, 33], [3, 0, 0, 0], [0, 0, 3, 0], [0, 0, 0, 1]])
    np.testing.assert_array_equal(
        reduce_run(space, SETTINGS, turned, affine)[0],
        reduce_run(space, SETTINGS, volumes, AFFINE)[0],
    )


def test_another_grid_is_refused_naming_both(space, volumes):
    with pytest.raises(InputError, match=r"11×10×1.*12×10×1"):
        RunPreprocessor(space, SETTINGS, volumes[0, 1:], AFFINE)
    with pytest.raises(InputError, match=r"11×10×1.*12×10×1"):
        RunPreprocessor(space, SETTINGS, volumes[0], None).process(volumes[0, 1:])


@pytest.mark.parametrize("affine", [np.zeros((4, 4)), np.full((4, 4), np.nan), np.eye(3)])
def test_a_useless_affine_is_refused(space, volumes, affine):
    with pytest.raises(InputError, match="affine"):
        RunPreprocessor(space, SETTINGS, volumes[0], affine)


def test_a_run_with_signal_only_outside_the_regions_is_refused(volumes):
    left = (np.arange(10) < 5)[:, None]
    space = build_space(volumes[0] * left, AFFINE, SETTINGS)
    with pytest.raises(InputError, match="60 of the model's 60 regions"):
        reduce_run(space, SETTINGS, volumes * ~left, AFFINE)
