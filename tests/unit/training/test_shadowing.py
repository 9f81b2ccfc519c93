import pytest

from ups.config.shadowing import describe_overridden_settings
from ups.errors import UpsError
from ups.project.preset import Preset, list_preset_names


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([{"steps": 1}, {"steps": 2}], "train.steps=7 has no effect: the generations use [1, 2]"),
        ([{}, {"steps": 2}], "train.steps=7 does not apply to the last generation"),
    ],
)
def test_shadowed_setting_is_reported(overrides, expected):
    params = {"train": {"steps": 7}, "generations": [{"train": item} for item in overrides]}
    (message,) = describe_overridden_settings(params)
    assert message.startswith(expected)


@pytest.mark.parametrize("name", list_preset_names())
def test_unedited_presets_shadow_no_setting(name):
    assert describe_overridden_settings(Preset.load(name).build_params({})) == []


def test_reselection_cannot_be_enabled_by_an_override_alone():
    with pytest.raises(UpsError, match=r"requires a nonzero train\.reselect_steps"):
        Preset.load("paper").build_params({"generations.1.train.reselect_steps": 100})
