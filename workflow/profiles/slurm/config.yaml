# snakemake --profile workflow/profiles/slurm. See docs/cluster.md.
executor: slurm
jobs: 32
local-cores: 2
latency-wait: 60
retries: 3  # after a time limit or a preemption, the next attempt resumes from the checkpoint
slurm-status-command: squeue  # sacct needs an accounting database
slurm-no-requeue: true  # Snakemake resubmits a preempted job, so Slurm must not

default-resources:
  # slurm_partition: main
  # slurm_account: my-project
  mem_mb: 4000
  runtime: 30  # minutes

set-threads:
  scan: 4
  decode: 16
  features: 8
  features_shard: 8
  train: 8
  infer: 8
  infer_shard: 8
  select: 4
  refit: 8
  audit: 8
  deliver: 4

set-resources:
  scan: {mem_mb: 8000, runtime: 120}
  decode: {mem_mb: 16000, runtime: 240}
  split: {mem_mb: 8000, runtime: 30}
  features: {mem_mb: 16000, runtime: 240}
  features_shard: {mem_mb: 16000, runtime: 240}
  train: {mem_mb: 32000, runtime: 480}
  infer: {mem_mb: 16000, runtime: 120}
  infer_shard: {mem_mb: 16000, runtime: 120}
  select: {mem_mb: 8000, runtime: 30}
  evaluate: {mem_mb: 8000, runtime: 30}
  choose: {mem_mb: 8000, runtime: 30}
  refit: {mem_mb: 32000, runtime: 480}
  audit: {mem_mb: 32000, runtime: 480}
  deliver: {mem_mb: 16000, runtime: 60}
  report: {mem_mb: 8000, runtime: 30}
