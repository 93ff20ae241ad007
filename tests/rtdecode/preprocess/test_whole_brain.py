import json
from itertools import permutations

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.moved_heads import Head, moved, read_run, regridded
from rtdecode.preprocess import PreprocessSettings, RunPreprocessor, build_space, reduce_run
from rtdecode.preprocess.geometry import motion_of, translation, voxel_sizes
from rtdecode.preprocess.image import FWHM_PER_SIGMA
from rtdecode.simulation.head import AFFINE, render_run
from streams.errors import InputError

SETTINGS = PreprocessSettings()
SIGNAL = np.random.default_rng(0).normal(0, 0.5, (30, 345))
SPOILERS = {
    "zero": lambda volume: volume * 0,
    "nan": lambda volume: volume * np.nan,
    "noise": lambda volume: np.random.default_rng(0).uniform(0, 1000, volume.shape),
    "bright": lambda volume: volume * 1.5,
    "part written": lambda volume: volume * (np.arange(26) < 19),
    "half nan": lambda volume: np.where(np.arange(26) < 13, volume, np.nan),
    "dark slice": lambda volume: volume * np.where(np.arange(26) == 12, 0.3, 1),
}


def scanned(seed, person=0, offset=None):
    data, _ = render_run(SIGNAL, np.random.default_rng(seed), person_seed=person, offset=offset)
    return list(np.moveaxis(data, -1, 0))


def likeness(regions, others):
    """The median correlation of a region's time course in two runs."""
    pairs = [(a, b) for a, b in zip(regions.T, others.T, strict=True) if np.ptp(a) and np.ptp(b)]
    return np.median([np.corrcoef(a, b)[0, 1] for a, b in pairs])


@pytest.fixture(scope="module")
def volumes():
    return scanned(1)


@pytest.fixture(scope="module")
def space(volumes):
    return build_space(volumes[0], AFFINE, SETTINGS)


@pytest.fixture(scope="module")
def clean(space, volumes):
    return reduce_run(space, SETTINGS, volumes, AFFINE)[0]


@pytest.fixture(scope="module")
def real(data):
    return read_run(data / "scanner/motion_run_whole_brain/bold.nii.gz")


def test_regions_are_the_means_of_the_smoothed_volume(space, volumes, clean):
    sigmas = 6 / FWHM_PER_SIGMA / voxel_sizes(AFFINE)
    smooth = ndimage.gaussian_filter(volumes[0].astype(float), sigmas, mode="nearest")
    expected = ndimage.mean(smooth, space.labels, np.arange(space.n_regions) + 1)
    np.testing.assert_allclose(clean[0], expected, rtol=0.003)


def test_live_gives_exactly_the_numbers_of_training_whatever_the_memory_layout(space):
    volumes = scanned(2, person=1)
    run = RunPreprocessor(space, SETTINGS, volumes[0], AFFINE.tolist())
    assert run.needs_alignment
    run.set_alignment(json.loads(json.dumps(run.align().tolist())))
    live = [run.process(np.ascontiguousarray(volume, dtype=">f8")) for volume in volumes]
    regions, weights = reduce_run(space, SETTINGS, volumes, AFFINE)
    np.testing.assert_array_equal([scan.regions for scan in live], regions)
    np.testing.assert_array_equal([scan.weight for scan in live], weights)


@pytest.mark.parametrize("offset", [[10, 0, 0, 0, 0, 8], [0, 0, -10, 8, 0, 0], [6, -6, 6, 5, 5, 5]])
def test_a_head_that_lies_elsewhere_gives_the_same_regions(space, clean, offset):
    regions, _ = reduce_run(space, SETTINGS, scanned(1, offset=offset), AFFINE)
    assert likeness(regions, clean) > 0.93


def test_another_person_gives_like_regions(space, clean):
    assert likeness(reduce_run(space, SETTINGS, scanned(3, person=2), AFFINE)[0], clean) > 0.8


def test_another_grid_orientation_and_origin_give_the_same_regions(space, volumes, clean):
    finer = [regridded(volume, AFFINE, (84, 84, 34), 2.4) for volume in volumes]
    sagittal = [volume[::-1].transpose(1, 2, 0) for volume, _ in finer]
    axes = np.array([[0, 0, -1, 83], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    affine = translation([30, -80, 120]) @ finer[0][1] @ axes
    assert likeness(reduce_run(space, SETTINGS, sagittal, affine)[0], clean) > 0.97


def test_regions_outside_the_field_of_view_are_counted_and_held_constant(space, volumes, clean):
    run = RunPreprocessor(space, SETTINGS, volumes[0][..., :20], AFFINE)
    regions = np.array([run.process(volume[..., :20]).regions for volume in volumes])
    held = np.ptp(regions, axis=0) == 0
    assert set(np.flatnonzero(held) + 1) == set(space.labels[..., 21:].ravel()) - {0}
    assert run.missing_regions == held.sum() > 0
    assert likeness(regions, clean) > 0.99


def test_a_run_that_misses_most_regions_is_refused(space, volumes):
    with pytest.raises(InputError, match=r"outside the field of view|does not match"):
        reduce_run(space, SETTINGS, [volume[..., :9] for volume in volumes[:2]], AFFINE)


def test_volumes_that_cannot_be_registered_are_refused(space, volumes):
    with pytest.raises(InputError, match="too thin"):
        RunPreprocessor(space, SETTINGS, volumes[0][..., :3], AFFINE)
    with pytest.raises(InputError, match="with its affine"):
        RunPreprocessor(space, SETTINGS, volumes[0][1:], None)
    with pytest.raises(InputError, match=r"voxel sizes|does not match"):
        RunPreprocessor(space, SETTINGS, volumes[0], AFFINE @ np.diag([2, 2, 2, 1])).align()


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
@pytest.mark.parametrize("index", [0, 1, 15])
def test_a_spoiled_volume_has_no_weight_and_spares_the_rest(space, volumes, clean, spoil, index):
    spoiled = [spoil(volume) if i == index else volume for i, volume in enumerate(volumes)]
    regions, weights = reduce_run(space, SETTINGS, spoiled, AFFINE)
    assert np.isfinite(regions).all()
    assert weights[index] == 0
    assert (weights == 1).sum() >= 27
    assert np.ptp(regions[weights > 0] / clean[weights > 0], axis=0).max() < 0.002


def test_a_few_nan_voxels_do_no_harm(space, volumes, clean):
    holes = np.random.default_rng(0).random(volumes[0].shape) < 0.002
    holed = [np.where(holes, np.nan, v) if i % 5 == 4 else v for i, v in enumerate(volumes)]
    regions, weights = reduce_run(space, SETTINGS, holed, AFFINE)
    assert weights[1:].min() == 1
    np.testing.assert_allclose(regions, clean, rtol=0.001)


def test_a_jerk_is_one_spike_and_is_measured(volumes):
    still, jerked = scanned(1), scanned(1, offset=[0, 1.5, 0, 0, 0, 0])
    run = RunPreprocessor(None, SETTINGS, still[0], AFFINE)
    scans = [run.process(volume) for volume in still[:15] + jerked[15:]]
    assert [index for index, scan in enumerate(scans) if scan.spike] == [15]
    assert scans[15].framewise_displacement == pytest.approx(1.5, abs=0.15)


def test_known_motion_of_a_real_head_is_recovered(real):
    (first, *_), affine = real
    head = Head(first, affine)
    truth = head.random_poses(6)
    found = head.realign([first, first * 1.001, *(moved(first, affine, pose) for pose in truth)])
    assert head.distance(found[1:], truth) < 0.02


def test_a_still_real_run_has_no_spikes(real):
    volumes, affine = real
    _, weights = reduce_run(build_space(volumes[0], affine, SETTINGS), SETTINGS, volumes, affine)
    assert weights[1:].min() == 1


@pytest.mark.parametrize(
    "motion", [[10, 0, 0, 0, 0, 8], [0, 0, -10, 8, 0, 0], [15, 15, 5, 20, 5, 10]]
)
def test_registration_finds_a_real_head_that_lies_elsewhere(real, motion):
    volumes, affine = real
    head, space = Head(volumes[0], affine), build_space(volumes[0], affine, SETTINGS)
    shading = np.linspace(0.7, 1.3, 64)[:, None]
    elsewhere = moved(volumes[10], affine, head.pose(motion)) * shading
    found = RunPreprocessor(space, SETTINGS, elsewhere, affine).align()
    assert head.distance([found], [head.pose(motion)]) < 0.6


def test_the_real_head_turn_is_measured_and_distrusted(data):
    volumes, affine = read_run(data / "scanner/siemens_mosaic_sagittal/expected.nii.gz")
    poses = Head(volumes[0], affine).realign(volumes)
    turns = [motion_of(pose, np.zeros(3))[5] for pose in poses[:4]]
    assert turns == pytest.approx([-13.2, 8.2, -12.4, -11.9], abs=1)  # python-rtspm, converged
    run = RunPreprocessor(None, SETTINGS, volumes[0], affine)
    assert [run.process(volume).weight for volume in volumes][2::3] == [0, 0]


def test_real_people_register_to_each_other_and_a_phantom_does_not(data):
    def second_volume(name):
        volumes, affine = read_run(data / "scanner" / name / "expected.nii.gz")
        return volumes[1], affine

    names = ["xa30_enhanced", "mosaic_axial", "mosaic_multiecho", "mosaic_sagittal"]
    people = [second_volume(f"siemens_{name}") for name in names]
    spaces = [build_space(*person, SETTINGS) for person in people]
    maps = {
        (i, j): RunPreprocessor(spaces[i], SETTINGS, *people[j]).align()
        for i, j in permutations(range(4), 2)
    }
    for (i, j), there in maps.items():
        assert Head(*people[i]).distance([maps[j, i] @ there], [np.eye(4)]) < 2.5
    with pytest.raises(InputError):
        RunPreprocessor(spaces[0], SETTINGS, *second_volume("philips_classic_slices")).align()


def test_every_real_export_gets_motion_estimates_without_a_model(data):
    paths = sorted((data / "scanner").glob("*/expected.nii.gz"))
    assert paths
    for path in paths:
        volumes, affine = read_run(path)
        run = RunPreprocessor(None, SETTINGS, volumes[0], affine)
        last = [run.process(volume) for volume in volumes][-1]
        assert (run.problem, len(last.motion), last.dvars > 0) == (None, 6, True), path


def test_losing_the_head_is_a_problem_until_it_is_back(space, volumes):
    run = RunPreprocessor(space, SETTINGS, volumes[0], AFFINE)
    gone = [SPOILERS["noise"](volumes[0])] * 4
    problems, scans = [], []
    for volume in volumes[:8] + gone + volumes[12:14]:
        scans.append(run.process(volume))
        problems.append(bool(run.problem))
    assert problems == [False] * 10 + [True] * 2 + [False] * 2
    assert {(scan.motion, scan.spike, scan.weight) for scan in scans[8:12]} == {(None, True, 0)}
    assert scans[12].weight == 1


def test_a_run_recovers_when_its_first_volume_cannot_be_registered(space, volumes):
    noise = SPOILERS["noise"](volumes[0])
    run = RunPreprocessor(space, SETTINGS, noise, AFFINE)
    with pytest.raises(InputError):
        run.align()
    assert run.process(noise).spike
    assert run.problem
    assert [run.process(volume).weight for volume in volumes[1:4]] == [0, 1, 1]
    assert run.problem is None
