from support.clips import create_gray_ramp
from worldmodel_env.episodes import clips


def test_long_video_is_split_into_clips_that_share_a_frame(monkeypatch):
    monkeypatch.setattr(clips, "MAX_EPISODE_STEPS", 2)
    episodes = clips.split_into_clips(create_gray_ramp(6), frame_size=8)
    assert [episode.frames[:, 0, 0, 0].tolist() for episode in episodes] == [[0, 4, 8], [8, 12, 16], [16, 20]]
