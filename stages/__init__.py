"""One entry point for each stage of dvc.yaml."""

from ups.runtime.fork_server import delegate_stage

delegate_stage()  # only in `python -m stages.NAME` under Snakemake or DVC
