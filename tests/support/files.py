"""Small stored runs for tests."""

from itertools import groupby

import msgspec
import nibabel
import numpy as np

from replay.recording import Recording
from streams.messages import Volume
from streams.sender import Sender
from tests.support.service import serving

EVENTS = "onset\tduration\ttrial_type\n0\t2\tface\n4\t2\thouse\n"
AFFINE = np.diag([3.0, 3.0, 4.0, 1.0])


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def save_bold(path, volumes=6, tr=2.0, unit="sec"):
    """Written by nibabel, so that our reader is checked against another writer."""
    data = np.arange(24 * volumes, dtype=np.int16).reshape(2, 3, 4, volumes)
    image = nibabel.Nifti1Image(data, AFFINE)
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][4] = tr
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def mutations(content, count, seed, alphabet=None):
    """Copies of `content` with a few bytes changed, added or cut."""
    random = np.random.default_rng(seed)
    pool = np.frombuffer(alphabet or bytes([*range(256), *[0, 127, 128, 255] * 40]), np.uint8)
    for _ in range(count):
        changed = bytearray(content)
        for _ in range(random.integers(1, 5)):
            start, size = random.integers(len(changed) + 1), random.integers(1, 5)
            removed = size if random.random() < 0.8 else random.integers(0, 30)
            changed[start : start + removed] = random.choice(pool, size).tobytes()
        yield bytes(changed)


def scans(count, series="s", level=100, skip=()):
    """Small volumes whose voxels show their series' level and their index."""
    return [
        Volume(
            index=index,
            series=series,
            tr=2.0,
            affine=AFFINE.tolist(),
            data=np.full((4, 3, 1), level + index, np.int16),
        )
        for index in range(count)
        if index not in skip
    ]


def record(folder, messages, model=None):
    """A recording of `messages`, with the volumes from a scanner and the rest from a task."""
    with (
        serving(model, record=folder) as service,
        Sender(service.address, name="task", quiet=True) as task,
        Sender(service.address, name="scanner", quiet=True) as scanner,
    ):
        for sender, group in groupby(
            messages, lambda m: scanner if isinstance(m, Volume) else task
        ):
            for message in group:
                sender.put(message)
            sender.finish()
    return service.recording


def published(path):
    with Recording(path) as recording:
        return [msgspec.structs.replace(o.message, published=0) for o in recording.outputs()]
