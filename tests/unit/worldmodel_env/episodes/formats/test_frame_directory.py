import numpy as np
import pytest
from PIL import ExifTags, Image

from support.clips import create_clip, import_episodes
from worldmodel_env.errors import UserError

EXIF_ROTATE_90_CLOCKWISE = 6


def test_frames_are_read_in_numeric_order_in_any_mode_and_orientation(tmp_path):
    directory = tmp_path / "frames"
    directory.mkdir()
    (directory / "._shot3.png").write_bytes(b"macOS resource fork")
    frames = create_clip()
    for index, frame in enumerate(frames):
        mode = "RGB" if index % 2 == 0 else "RGBA"
        Image.fromarray(frame).convert(mode).save(directory / f"shot{index}.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = EXIF_ROTATE_90_CLOCKWISE
    Image.fromarray(np.rot90(frames[4])).save(directory / "shot4.png", exif=exif)
    np.testing.assert_array_equal(import_episodes(directory)[0].frames, frames)


@pytest.mark.parametrize(
    ("name", "size", "message"), [("b1.png", 8, "order is ambiguous"), ("a1.png", 9, r"a1\.png differs in size")]
)
def test_inconsistent_images_are_rejected(tmp_path, name, size, message):
    Image.new("RGB", (8, 8)).save(tmp_path / "a0.png")
    Image.new("RGB", (size, size)).save(tmp_path / name)
    with pytest.raises(UserError, match=message):
        import_episodes(tmp_path, tmp_path / "imported")
