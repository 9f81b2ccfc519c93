"""Consistency of dvc.yaml and the conda environments with the code."""

import re
import sys
import tomllib
from functools import cache
from pathlib import Path

import pytest
import yaml

from ups.storage.code_digest import hash_import_closure, list_imports

ROOT = Path(__file__).parents[2]
DEFINITIONS = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
LIBRARY_STAGES = [name for name in DEFINITIONS if name not in ("check", "watch")]
DISTRIBUTION_NAMES = {
    "PIL": "pillow",
    "huggingface_hub": "huggingface-hub",
    "matplotlib": "matplotlib-base",
    "pillow_heif": "pillow-heif",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


@cache
def list_source_files(stage):
    closure = hash_import_closure([f"stages.{stage}"], ROOT / "stages")
    return [name for name in closure if name.endswith(".py")]


def list_imported_packages(source_files):
    sources = ((ROOT / name).read_bytes() for name in source_files)
    modules = (module for source in sources for module in list_imports(source, "ups.package"))
    return {module.split(".")[0] for module in modules}


@pytest.mark.parametrize("stage", LIBRARY_STAGES)
def test_stage_depends_on_its_script_and_fingerprint(stage):
    expected = {f"stages/{stage}.py", f"data/prepared/fingerprints/{stage}.json"}
    assert expected <= set(DEFINITIONS[stage]["deps"])


@pytest.mark.parametrize("stage", DEFINITIONS)
def test_stage_imports_no_other_stage_and_no_front_end(stage):
    source_files = list_source_files(stage)
    assert not {f"stages/{name}.py" for name in DEFINITIONS if name != stage} & {*source_files}
    assert not {"dvc", "snakemake"} & list_imported_packages(source_files)


@pytest.mark.parametrize("stage", ["decode", "features", "train", "infer", "audit", "refit"])
def test_expensive_stage_is_independent_of_readers_and_report(stage):
    prefixes = ("ups/spreadsheets", "ups/report", "ups/cli", "ups/orchestration")
    assert not [name for name in list_source_files(stage) if name.startswith(prefixes)]


def test_only_evaluate_and_report_depend_on_hidden_labels():
    def is_ground_truth(dep):
        return "truth" in dep or Path("data/held/seed${item.seed}").is_relative_to(dep)

    readers = {
        name for name, stage in DEFINITIONS.items() if any(map(is_ground_truth, stage["deps"]))
    }
    assert readers == {"evaluate", "report"}


def test_one_module_uses_dvc_internals():
    names = (str(path.relative_to(ROOT)) for path in ROOT.glob("ups/**/*.py"))
    importers = [name for name in names if {"dvc", "dvc_data"} & list_imported_packages([name])]
    assert importers == ["ups/orchestration/internals.py"]


@pytest.mark.parametrize("environment", ["cpu", "cuda"])
def test_conda_environment_pins_every_package_that_stages_import(environment):
    text = (ROOT / f"workflow/envs/{environment}.yaml").read_text()
    pins = re.findall(r"- ([\w-]+)==?([\d.]+)", text.replace("pytorch", "torch"))
    versions = dict(pins)
    source_files = {name for stage in DEFINITIONS for name in list_source_files(stage)}
    packages = list_imported_packages(source_files) - sys.stdlib_module_names - {"ups", "stages"}

    assert {DISTRIBUTION_NAMES.get(package, package) for package in packages} <= versions.keys()
    assert versions["python"] == (ROOT / ".python-version").read_text().strip()
    lockfile = tomllib.loads((ROOT / "uv.lock").read_text())
    locked_pins = {(package["name"], package["version"]) for package in lockfile["package"]}
    assert set(re.findall(r"- ([\w-]+)==([\d.]+)", text)) <= locked_pins
    assert not re.search(r"- ups\b", text)  # that name on PyPI is another project's
