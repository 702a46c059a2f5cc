import pytest
from PIL import Image

from tests.files.samples import MASK, PIXELS, fake_inpaint


@pytest.fixture(autouse=True)
def set_inpainter(tmp_path, monkeypatch):
    """Changes to a directory with image.png and mask.png. Call it to replace `fake_inpaint`."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(MASK).save("mask.png")
    Image.fromarray(PIXELS).save("image.png")

    def patch_loader(inpaint):
        monkeypatch.setattr("inpaint_tf.commands.runner.load_inpainter", lambda *_: inpaint)

    patch_loader(fake_inpaint)
    return patch_loader
