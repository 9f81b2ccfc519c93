"""Images near the pixel limit, decoded under a limit on the address space."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ups
from tests.support.inputs import PROJECT_PATHS, write_images

SIDE = 14_000
MAX_ADDRESS_SPACE = 3_500_000_000


@pytest.mark.install
@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_images_of_196_megapixels_decode_in_limited_memory(project, monkeypatch):
    write_images("cat/small.png", "dog/small.png")
    image = Image.new("RGB", (SIDE, SIDE), (200, 100, 50))
    image.save("in/cat/large.jpg")
    image.putalpha(255)
    image.save("in/cat/large.png", compress_level=1)
    del image
    project.update_params({"data.path": "in", "decode.size": 8})
    project.run("check", "scan")
    monkeypatch.setenv("PYTHONPATH", str(Path(ups.__file__).parents[1]))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")

    limit = f"--as={MAX_ADDRESS_SPACE}"
    subprocess.run(["prlimit", limit, sys.executable, "-m", "stages.decode"], check=True)

    errors = np.abs(np.load(PROJECT_PATHS.pixels) - np.array([200, 100, 50])).max((1, 2, 3))
    assert np.count_nonzero(errors <= 2) == 2
