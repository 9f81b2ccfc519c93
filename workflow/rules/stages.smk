# A rule for each stage of dvc.yaml. A job runs the script that the submit host wrote for it.
from functools import partial


for rule_name, definition in read_params(Path("dvc.yaml"))["stages"].items():
    meta = definition.get("meta", {})
    pattern = rule_name + "(@[^/]+)?"
    shard_count = RESOURCES.shard_count if meta.get("shards") else 0

    if shard_count:

        rule:
            name: f"{rule_name}_shard"
            input:
                lambda job: RUN.get_job_inputs(job.stage) if RUN else [],
            output:
                touch(sentinels.SHARD_PATTERN),
            wildcard_constraints:
                stage=pattern,
            threads: partial(RESOURCES.get_thread_count, meta)
            resources:
                gpu=partial(RESOURCES.get_gpu_count, meta),
            params:
                command=lambda job, resources: RESOURCES.format_command(job, resources.gpu),
            conda:
                lambda _: f"../envs/{RESOURCES.get_environment_name()}.yaml"
            message:
                "{wildcards.stage}, shard {wildcards.shard}"
            shell:
                "{params.command} --shard {wildcards.shard} {RESOURCES.shard_count}"

    rule:
        name: rule_name
        localrule: meta.get("local", False)
        input:
            lambda job, count=shard_count: RUN.get_job_inputs(job.stage, count) if RUN else [],
        output:
            touch(sentinels.FINISHED_PATTERN),
        wildcard_constraints:
            stage=pattern,
        threads: partial(RESOURCES.get_thread_count, meta)
        resources:
            gpu=partial(RESOURCES.get_gpu_count, meta),
        params:
            command=lambda job, resources: RESOURCES.format_command(job, resources.gpu),
        conda:
            lambda _: f"../envs/{RESOURCES.get_environment_name()}.yaml"
        message:
            "{wildcards.stage}"
        shell:
            "{params.command}"
