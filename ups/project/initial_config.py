"""The configuration of a new project or study: a preset, fitted to the data, then overrides."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from ups.errors import ConfigError, DataError, ProjectError
from ups.project.machine import Machine, detect_machine
from ups.project.overrides import Overrides, Params
from ups.project.preset import Preset, get_gpu_preset_name

logger = logging.getLogger("ups")
DOWNLOAD_DIRECTORY = Path("data/downloads")
ARCHIVE_NAMES = {"CIFAR10": "cifar-10-batches-py", "CIFAR100": "cifar-100-python"}


@dataclass
class InitialConfig:
    params: Params
    messages: list[str] = field(default_factory=list)  # what was chosen, and why
    data_errors: list[str] = field(default_factory=list)  # these will stop the first run
    has_labels: bool = True
    download: str | None = None  # the torchvision dataset to fetch into DOWNLOAD_DIRECTORY

    def log_messages(self) -> None:
        logger.info("\n".join(self.messages))
        if self.data_errors:
            logger.warning("\n- ".join(["Fix these errors before the run:", *self.data_errors]))


def build_initial_config(
    preset_name: str | None,
    overrides: Overrides,
    *,
    gpu: bool | None = None,
    labels_directory: Path | None = None,
) -> InitialConfig:
    """Return the configuration for the data that `overrides` names.

    Args:
        preset_name: None selects a preset that suits the data.
        overrides: These take precedence over the preset and over every recommendation.
        gpu: Whether the jobs will have a GPU. None detects one on this machine.
        labels_directory: Where the project will look for label tables if data.labels is not set.
    """
    machine = detect_machine(overrides, gpu=gpu)
    if "data.path" not in overrides:
        return _build_for_builtin_data(preset_name or "digits", overrides, machine)
    from ups.project import autoconfig
    from ups.project.first_run import describe_cost

    preset = Preset.load(preset_name or "frozen")
    params = preset.build_params(overrides)  # rejects bad settings before the data is read
    profile = autoconfig.read_profile(params, overrides.get("data.labels", labels_directory))
    if preset.kind not in (None, profile.kind):
        raise ConfigError(
            f"The preset {preset_name} is for {preset.kind}s, but {overrides['data.path']} holds "
            f"{profile.kind}s. Omit --preset to fit the settings to the data."
        )
    if profile.task is None and profile.errors:
        raise DataError(
            "\n- ".join(["The labels are ambiguous or unreadable:", *profile.errors])
            + "\nThe other settings depend on them, so nothing was created. Fix the input, or "
            "give the setting named above with --set KEY=VALUE."
        )
    base = autoconfig.select_base_preset(profile, preset_name, overrides, machine)
    preset = Preset.load(base.value)
    recommendations = {}
    if not preset.kind:
        params = preset.build_params(overrides)
        recommendations = autoconfig.recommend_overrides(profile, params, machine)
        if "model.name" not in overrides:
            recommendations |= autoconfig.recommend_backbones(profile, params)
    recommendations = {key: item for key, item in recommendations.items() if key not in overrides}
    recommended_values = {key: item.value for key, item in recommendations.items()}
    params = preset.build_params(recommended_values | overrides)
    messages = [f"Found {autoconfig.describe_profile(profile)}. Selected:"]
    messages += [f"  {key}: {item}" for key, item in ({"preset": base} | recommendations).items()]
    messages.append(describe_cost(profile, params, machine))
    return InitialConfig(
        params, messages, profile.errors, has_labels=not autoconfig.is_unlabeled(profile)
    )


def download_dataset(name: str, directory: Path) -> None:
    from torchvision import datasets

    logger.info("Downloading %s (about 170 MB) to %s.", name, directory)
    try:
        getattr(datasets, name)(directory, download=True)
    except (OSError, RuntimeError) as error:
        raise ProjectError(f"Cannot download {name}: {error}. Give a copy with --data.") from None


def _build_for_builtin_data(name: str, overrides: Overrides, machine: Machine) -> InitialConfig:
    name = get_gpu_preset_name(name) if machine.has_gpu else name
    preset = Preset.load(name)
    if "data.labels" in overrides:
        raise ConfigError("--labels requires --data PATH.")
    if preset.download:
        data_path = DOWNLOAD_DIRECTORY / ARCHIVE_NAMES[preset.download]
        overrides = overrides | {"data.path": str(data_path)}
    elif name != "digits":
        raise ConfigError(f"The preset {name} requires --data PATH.")
    params = preset.build_params(overrides)
    return InitialConfig(params, [f"Preset: {name}."], download=preset.download)
