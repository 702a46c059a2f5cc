import pytest
from PIL import Image


@pytest.fixture
def gray_directory(tmp_path):
    """Ten constant images, where N.png has the gray level N."""
    for level in range(10):
        Image.new("L", (40, 50), level).save(tmp_path / f"{level}.png")
    return tmp_path
