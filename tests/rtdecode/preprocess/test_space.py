import nibabel
import numpy as np
import pytest

from benchmarks.moved_heads import moved, regridded
from rtdecode.preprocess import PreprocessSettings, Space, build_space, reduce_run
from rtdecode.preprocess.geometry import rigid, translation
from rtdecode.preprocess.regions import cube_regions
from rtdecode.simulation.head import AFFINE, render_run
from streams.errors import InputError


@pytest.fixture(scope="module")
def volume():
    return render_run(np.zeros((1, 345)), np.random.default_rng(0), person_seed=0)[0][..., 0]


@pytest.fixture
def save(tmp_path):
    def save(image, affine=AFFINE, name="image.nii.gz"):
        nibabel.Nifti1Image(np.asarray(image, dtype=np.float32), affine).to_filename(
            tmp_path / name
        )
        return str(tmp_path / name)

    return save


def two_boxes():
    atlas = np.zeros((64, 64, 26))
    atlas[20:24, 30:34, 10:14], atlas[40:44, 30:34, 10:12] = 7, 1001
    return atlas


def test_cubes_are_four_voxels_a_side_and_one_apart():
    labels = cube_regions(np.ones((64, 64, 26), dtype=bool), 4, 1, 0.7)
    assert labels.max() == 13 * 13 * 5
    assert set(np.bincount(labels.ravel())[1:]) == {64}
    assert (labels[:10, 0, 1] > 0).tolist() == [True] * 4 + [False] + [True] * 4 + [False]


@pytest.mark.parametrize(("inside", "regions"), [(45, 1), (44, 0)])
def test_a_cube_needs_70_percent_of_its_voxels_in_the_mask(inside, regions):
    labels = cube_regions((np.arange(64) < inside).reshape(4, 4, 4), 4, 1, 0.7)
    assert labels.sum() == inside * regions


def test_cubes_grow_to_stay_under_the_limit(volume):
    assert 100 < build_space(volume, AFFINE, PreprocessSettings(max_regions=250)).n_regions <= 250


def test_an_atlas_gives_one_region_for_each_label_whatever_its_grid(volume, save):
    finer = two_boxes().repeat(2, axis=0)[::-1]
    affine = AFFINE @ translation([63.25, 0, 0]) @ np.diag([-0.5, 1, 1, 1])
    space = build_space(volume, AFFINE, PreprocessSettings(atlas=save(finer, affine)))
    np.testing.assert_array_equal(space.paint([7, 1001]), two_boxes())


@pytest.mark.parametrize("mask", [two_boxes(), (two_boxes() > 0) * 0.8 + 0.1])
def test_a_small_mask_gives_one_region_for_each_voxel(volume, save, mask):
    space = build_space(volume, AFFINE, PreprocessSettings(mask=save(mask)))
    assert space.n_regions == 96
    np.testing.assert_array_equal(space.labels > 0, two_boxes() > 0)


def test_an_atlas_averages_region_series(save):
    volumes = np.random.default_rng(0).normal(100, 1, (5, 4, 1, 1))
    settings = PreprocessSettings(atlas=save(np.reshape([2, 2, 0, 5], (4, 1, 1))))
    regions, _ = reduce_run(build_space(volumes[0], AFFINE, settings), settings, volumes, AFFINE)
    flat = volumes.reshape(5, 4)
    np.testing.assert_allclose(regions, np.c_[flat[:, :2].mean(axis=1), flat[:, 3]])


def test_a_template_brings_its_atlas_to_a_head_that_lies_elsewhere(volume, save):
    template = save(*regridded(volume, AFFINE, (100, 100, 42), 2.0), name="template.nii")
    settings = PreprocessSettings(template=template, atlas=save(two_boxes()))
    marked = volume * (1 + 0.05 * (two_boxes() == 7))
    run = [moved(v, AFFINE, rigid([10, -8, 2, 0, 0, 8])) for v in (volume, marked)]
    regions, _ = reduce_run(build_space(run[0], AFFINE, settings), settings, run, AFFINE)
    change = 100 * (regions[1] / regions[0] - 1)
    assert change[0] > 2.5
    assert abs(change[1]) < 0.1


@pytest.mark.parametrize(
    ("key", "image", "shift", "message"),
    [
        ("atlas", two_boxes(), 90, "off the brain"),
        ("mask", two_boxes(), 900, "off the brain"),
        ("mask", two_boxes() * 0, 0, "empty"),
        ("atlas", two_boxes() / 3, 0, "whole numbers"),
    ],
)
def test_an_unusable_atlas_or_mask_is_refused(volume, save, key, image, shift, message):
    settings = PreprocessSettings(**{key: save(image, translation([0, shift, 0]) @ AFFINE)})
    with pytest.raises(InputError, match=message):
        build_space(volume, AFFINE, settings)


def test_a_missing_atlas_is_named(volume, tmp_path):
    with pytest.raises(InputError, match=r"absent\.nii"):
        build_space(volume, AFFINE, PreprocessSettings(atlas=str(tmp_path / "absent.nii")))


def test_a_space_survives_storage_and_damage_is_refused(volume):
    arrays = build_space(volume, AFFINE, PreprocessSettings()).to_arrays()
    np.testing.assert_equal(Space.from_arrays(arrays).to_arrays(), arrays)
    damages = [{"labels": arrays["labels"] * 2}, {"labels": -arrays["labels"]}]
    damages += [{"mask": arrays["mask"][1:]}, {"template": np.array("text")}]
    for damage in damages:
        with pytest.raises(InputError, match="damaged"):
            Space.from_arrays(arrays | damage)
