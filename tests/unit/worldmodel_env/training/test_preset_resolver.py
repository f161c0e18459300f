import pytest

from support.settings import SHORT_TRAINING_SETTINGS
from worldmodel_env.dynamics import CompasSettings, SlotPiSettings
from worldmodel_env.dynamics.identity import IdentityDynamics
from worldmodel_env.errors import UserError
from worldmodel_env.perception import CompasExtractorSettings, LatentRepresentation, RecurrentExtractorSettings
from worldmodel_env.training.policy.ppo import PPOSettings
from worldmodel_env.training.preset_resolver import PresetResolver
from worldmodel_env.training.presets import PRESETS, SquaredError


@pytest.fixture
def write_settings(tmp_path):
    def write_file(text):
        path = tmp_path / "settings.toml"
        path.write_text(text)
        return path

    return write_file


@pytest.mark.parametrize(
    ("preset", "dynamics", "expected"),
    [
        ("video", None, PRESETS["video"].architecture.dynamics),
        ("video", "compas", CompasSettings()),
        ("paper", "compas", CompasSettings()),
        ("causalworld-push", "compas", PRESETS["causalworld-push"].architecture.dynamics),
        ("tiny", SlotPiSettings(width=8), SlotPiSettings(width=8)),
    ],
)
def test_dynamics_argument_selects_the_architecture(preset, dynamics, expected):
    assert PresetResolver(preset, dynamics).resolve([]).architecture.dynamics == expected


def test_settings_file_applies_on_top_of_named_dynamics(write_settings):
    path = write_settings('base = "tiny"\narchitecture.dynamics = {width = 8, time_step = 0.5}')
    expected = SlotPiSettings(width=8, weight=0.0, time_step=0.5)
    assert PresetResolver(path, "statm").resolve([]).architecture.dynamics == expected


def test_settings_file_changes_nested_fields_of_its_base(write_settings):
    preset = PresetResolver(write_settings(SHORT_TRAINING_SETTINGS), None).resolve([])
    assert preset.architecture.perception == PRESETS["tiny"].architecture.perception.with_extractor_changes(num_slots=2)


def test_kind_selects_the_defaults_of_another_variant(write_settings):
    text = """base = "tiny"
    architecture.perception.extractor = {kind = "recurrent", predictor = "statm"}
    architecture.dynamics = {kind = "slotpi", width = 8}
    dynamics.kind = "squared_error"
    actor = {kind = "ppo", num_envs = 8}
    goal_policy.kind = "pathwise"
    """
    preset = PresetResolver(write_settings(text), None).resolve([])
    assert preset.architecture.perception.extractor == RecurrentExtractorSettings(predictor="statm")
    assert preset.architecture.dynamics == SlotPiSettings(width=8)
    assert preset.dynamics == SquaredError()
    assert preset.actor == PPOSettings(num_envs=8)
    assert preset.goal_policy == PRESETS["tiny"].goal_policy


def test_kind_selects_a_nested_variant(write_settings):
    path = write_settings('base = "tiny"\narchitecture.perception.extractor.representation.kind = "latent"')
    extractor = PresetResolver(path, None).resolve([]).architecture.perception.extractor
    assert extractor == CompasExtractorSettings(representation=LatentRepresentation())


@pytest.mark.parametrize(
    ("text", "dynamics", "message"),
    [
        ("architecture.dynamics.num_contact_units = 8", "gnn", "no setting"),
        ("architecture.dynamics.num_contact_units = 8", IdentityDynamics, "cannot apply to the class IdentityDynamics"),
        ("architecture.dynamics.kind = 'slotpi'", "gnn", "kind='slotpi' contradicts dynamics='gnn'"),
        ("actor.kind = 'sac'", None, "actor.kind must be one of pathwise, ppo, got 'sac'"),
        ("actor.kind = ['ppo']", None, "actor.kind must be one of"),
        ("outcome.kind = 'ppo'", None, "no setting outcome.kind"),
        (
            "architecture.perception.extractor.representation = {kind = 'autoregressive', background = 'static'}",
            None,
            "no setting architecture.perception.extractor.representation.background",
        ),
    ],
)
def test_settings_of_another_variant_are_rejected(write_settings, text, dynamics, message):
    with pytest.raises(UserError, match=message):
        PresetResolver(write_settings(text), dynamics)


def test_env_id_narrows_the_default_preset(write_settings):
    resolver = PresetResolver(write_settings("actor.num_envs = 8"), None)
    resolver.validate("Corridor-v0")
    with pytest.raises(UserError, match=r"no setting actor\.num_envs"):
        resolver.validate("causalworld-push")


def test_patch_size_must_divide_the_frame_size(write_settings):
    resolver = PresetResolver(write_settings("architecture.perception.features.patch_size = 5"), None)
    resolver.validate(frame_size=100)
    with pytest.raises(UserError, match="must divide frame size 112, got 5"):
        resolver.validate(frame_size=112)
