import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ups.config.params import SECTIONS, validate_params
from ups.errors import UpsError
from ups.project.overrides import apply_overrides, parse_assignments
from ups.project.params_file import render_params
from ups.project.preset import PRESET_DIRECTORY, Preset, list_preset_names
from ups.project.scaffold import TEMPLATE_DIRECTORY

THRESHOLD_KEYS = {"tau_p", "tau_n", "kappa_p", "kappa_n"}
PAPER_VALUES = {
    "data": {"val_fraction": 0},
    "model": {"dropout": 0.3, "noise": "dropout"},
    "train": {"steps": None, "epochs": 1024, "optimizer": "sgd", "lr": 0.03, "mixup": 0}
    | {"label_smoothing": 0, "labelled_share": 0, "negative_share": 0.5, "class_balance": 0}
    | {"augment": "randaugment", "flip": True, "shift": 4 / 32, "warp": 0, "colour": 0.4}
    | {"cutout": 16 / 32},
    "infer": {"passes": 10, "dropout": True, "views": 1, "temperature": 2},
    "select": {"kappa_p": 0.05, "tau_n": 0.05, "kappa_n": 0.005}
    | {"neighbour_weight": 0, "drop_foreign": False, "max_negatives": 100},
}


def build_params(preset, *assignments):
    return Preset.load(preset).build_params(parse_assignments(list(assignments)))


def build_stored_params(preset, *assignments):
    return yaml.safe_load(render_params(build_params(preset, *assignments)))


def get_values_by_generation(params, section, key):
    return [(params[section] | entry[section])[key] for entry in params["generations"]]


@pytest.mark.parametrize("name", list_preset_names())
def test_preset_renders_every_key_and_no_per_generation_threshold(name):
    params = build_stored_params(name)

    validate_params(params)
    for section, config_class in SECTIONS.items():
        assert list(params[section]) == list(config_class.model_fields)
    assert not any(THRESHOLD_KEYS & entry["select"].keys() for entry in params["generations"])


@pytest.mark.parametrize("name", list_preset_names())
def test_preset_lists_only_differences_from_parent(name):
    document = yaml.safe_load((PRESET_DIRECTORY / f"{name}.yaml").read_text())
    parent = Preset.load(document["extends"]) if "extends" in document else Preset()
    parent_params = parent.build_params({})

    redundant_keys = [
        f"{section}.{key}"
        for section in SECTIONS
        for key, value in document.get(section, {}).items()
        if parent_params[section][key] == value
    ]

    assert redundant_keys == []


def test_repository_params_equal_digits_preset():
    actual = (TEMPLATE_DIRECTORY / "params.yaml").read_text()

    assert actual == render_params(build_params("digits")), "run `make params`"


@pytest.mark.parametrize(
    ("name", "balanced_count", "tau_p", "first_batch_size"),
    [
        ("paper-cifar10", 6, 0.7, 128),
        ("paper-cifar100", 0, 0.7, 128),
        ("paper-voc2007", 10, 0.5, 64),
        ("paper-ucf101", 0, 0.7, 64),
    ],
)
def test_paper_preset_has_published_values(name, balanced_count, tau_p, first_batch_size):
    params = build_params(name)

    for section, expected in PAPER_VALUES.items():
        assert {key: params[section][key] for key in expected} == expected
    assert params["select"]["tau_p"] == tau_p
    expected_balance = ["equal"] * balanced_count + ["none"] * (20 - balanced_count)
    assert get_values_by_generation(params, "select", "balance") == expected_balance
    expected_batch_sizes = [first_batch_size] + [128] * 19
    assert get_values_by_generation(params, "train", "batch_size") == expected_batch_sizes


@given(st.integers(1, 25), st.integers(1, 25))
def test_generation_settings_are_independent_of_generation_count(count, extra_count):
    entries = build_params("paper-voc2007", f"generations={count}")["generations"]
    extended_params = build_params("paper-voc2007", f"generations={count + extra_count}")

    assert len(entries) == count
    assert extended_params["generations"][:count] == entries


def test_generation_override_takes_precedence_over_section_override():
    assignments = ["generations.1.train.batch_size=4", "train.batch_size=8", "generations=3"]

    params = build_params("paper-voc2007", *assignments)

    assert get_values_by_generation(params, "train", "batch_size") == [8, 4, 8]


def test_apply_overrides_does_not_mutate_params():
    params = build_params("paper-cifar10")

    apply_overrides(params, {"select.balance": "shares", "generations": 2})

    assert params == build_params("paper-cifar10")


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("train.lr=1e-3", 0.001),
        ("train.steps=null", None),
        ("select.balance=none", "none"),
        ("select.keep=0.5", [0.5]),
        ("seeds=[3,1]", [3, 1]),
        ("seeds=3", [3]),
        ("data.label_columns=Genre", ["Genre"]),
        ("data.label_columns=no", ["no"]),
        ("data.label_columns=Genre: main", ["Genre: main"]),
        ("data.label_columns=[007, yes]", ["007", "yes"]),
        ("data.label_columns=null", None),
    ],
)
def test_value_is_parsed_as_type_of_its_key(assignment, expected):
    actual = build_stored_params("digits", assignment)

    for key in assignment.partition("=")[0].split("."):
        actual = actual[key]
    assert actual == expected


@given(st.sampled_from(["007", "no", "|", " ", "a: b", "#1", "=", "a\nb"]) | st.text(min_size=1))
def test_string_value_is_stored_verbatim(name):
    params = build_stored_params("digits", f"data.id_column={name}")

    assert params["data"]["id_column"] == (None if name == "null" else name)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("select.tau=0.8", "select.tau: unknown key.* tau_p"),
        ("select.tau_p=1.5", "select.tau_p: .* 1"),
        ("select.balance=some", "select.balance: .*'shares', 'equal' or 'none'"),
        ("tau_p=0.8", "tau_p: unknown key. Allowed: seeds"),
        ("select.tau_p", "KEY=VALUE"),
        ("seeds=[0,", "not valid YAML"),
        ("seeds=[0,0]", "seeds: must be a list of"),
        ("generations=0", "generations: must be an integer"),
        ("generations.99.train.lr=0.1", "generation index must be 0 to"),
        ("generations.1.train.lr=-1", "generations.1.train.lr: "),
        ("generations.1.model.width=64", "unknown key"),
    ],
)
def test_invalid_assignment_is_named(assignment, message):
    with pytest.raises(UpsError, match=message):
        build_params("digits", assignment)
