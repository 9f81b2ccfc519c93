"""Validate params.yaml and fingerprint each stage. Every other stage depends on this one."""

import os
from pathlib import Path

from ups.config.params import KEYS, validate_params
from ups.config.shadowing import describe_overridden_settings
from ups.runtime import dependencies, fingerprints
from ups.runtime.context import StageContext, logger, run_stage
from ups.runtime.inputs import link_workspace_inputs, require_inputs
from ups.runtime.scratch import link_gitignores


def main(context: StageContext) -> None:
    paths = context.paths
    validate_params(context.params)
    for message in describe_overridden_settings(context.params):
        logger.warning(message)
    for key in KEYS:
        context.get_param(key)
    if workspace := os.environ.get("DVC_ROOT"):
        link_workspace_inputs(paths, context.params, Path(workspace))
    require_inputs(paths, context.params)
    link_gitignores(paths, context.params)
    fingerprints.link_library(paths)

    listing_signature = dependencies.link_data(paths, context.params)
    dependencies.update_volatile_marker(paths, is_volatile=listing_signature is not None)
    dependencies.write_fingerprints(
        context.register_output(fingerprints.get_fingerprint_directory(paths)),
        dependencies.compute_fingerprints(paths, context.params, listing_signature),
    )
    context.register_output(paths.checked).write_text("The settings are valid.\n")


if __name__ == "__main__":
    run_stage("check", main)
