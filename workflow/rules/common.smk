import gc
import logging
import os
import sys
from pathlib import Path

# Without this, the garbage collector traverses all of Snakemake repeatedly while dvc.lock is parsed.
gc.freeze()
gc.set_threshold(100_000)
# On a full disk, each record that Snakemake cannot write to its log would print a traceback.
logging.raiseExceptions = False
# Resolve `ups` as `python -m stages.NAME` does: a source checkout precedes the installed package.
sys.path.insert(0, os.getcwd())
# Outside conda, the `python` of a stage's command is the interpreter that runs Snakemake.
os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]

from ups.artifacts.paths import ProjectPaths
from ups.config.params import validate_params
from ups.config.yaml_file import read_params
from ups.orchestration import sentinels
from ups.orchestration.internals import SnakemakeWorkflow
from ups.orchestration.resources import JobResources
from ups.orchestration.run import WorkflowRun, translate_errors

with translate_errors():
    PROJECT_PATHS = ProjectPaths(Path())
    PARAMS = read_params(PROJECT_PATHS.params)
    validate_params(PARAMS)
    RESOURCES = JobResources(SnakemakeWorkflow(workflow), PROJECT_PATHS, PARAMS)
    # A cluster job parses this file again, and DVC must never run on a compute node.
    RUN = WorkflowRun(RESOURCES, PARAMS) if RESOURCES.workflow.is_main_process() else None


wildcard_constraints:
    run="[0-9a-f]{8}",
    stage="[^/]+",
    shard=r"\d+",
