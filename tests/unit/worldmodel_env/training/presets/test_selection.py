from dataclasses import replace

from worldmodel_env.training.presets import FIXED_CAMERA, MOVING_CAMERA, PRESETS, list_default_presets
from worldmodel_env.worlds import WORLDS


def test_preset_of_a_world_is_optional(monkeypatch):
    world = replace(WORLDS["causalworld-push"], name="new-world", title="NewWorld")
    monkeypatch.setitem(WORLDS, world.name, world)
    assert list_default_presets(world.name) == [FIXED_CAMERA, MOVING_CAMERA]
    assert FIXED_CAMERA in list_default_presets()
    monkeypatch.setitem(PRESETS, world.name, PRESETS["tiny"])
    assert list_default_presets(world.pixels_id) == [PRESETS["tiny"]]
