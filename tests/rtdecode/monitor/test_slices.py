import numpy as np
import pytest

from rtdecode.monitor.slices import MAX_SIDE, slices
from streams.messages import Volume


def pictures(data, affine=None):
    return slices(Volume(index=0, data=data, affine=None if affine is None else affine.tolist()))


def test_a_head_is_shown_upright_however_it_is_stored():
    head = np.zeros((20, 20, 10))
    head[:5, 15:] = 1  # left and front
    affine = np.diag([2.0, 2.0, 6.0, 1.0])
    shown = pictures(head, affine)
    assert [picture.aspect for picture in shown] == pytest.approx([2 / 3, 2 / 3, 1])
    axial = np.frombuffer(shown[2].pixels, np.uint8).reshape(20, 20)
    assert (axial[0, 0], axial[0, -1], axial[-1, 0]) == (255, 0, 0)
    stored = head[::-1].transpose(2, 0, 1)
    assert pictures(stored, (affine * [-1, 1, 1, 1])[:, [2, 0, 1, 3]]) == shown


@pytest.mark.parametrize("shape", [(1, 1, 1), (326, 1, 1), (40, 20, 1), (2, 30, 30), (300, 300, 9)])
@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, 1e308])
@pytest.mark.parametrize("scale", [0.0, 1.0, 1e300])
def test_any_volume_gives_small_pictures(shape, value, scale):
    data = np.full(shape, value)
    data.flat[::2] *= -1
    for picture in pictures(data, scale * np.eye(4)):
        assert len(picture.pixels) == picture.width * picture.height <= MAX_SIDE**2
        assert 0 < picture.aspect < np.inf
