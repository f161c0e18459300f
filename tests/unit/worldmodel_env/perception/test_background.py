from support.perception import create_bar_frames
from worldmodel_env.perception import estimate_background


def test_background_excludes_an_object_that_is_mostly_at_rest():
    frames = create_bar_frames([14] * 17 + [3, 22, 29])
    background = estimate_background(frames, patch_size=4)
    assert (frames.median(0).values[:28] == 0).any()
    assert (background[:28] == 255).all()
    assert (background[28:] == 128).all()
