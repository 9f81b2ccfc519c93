# After each stage, on the submit host: commit it to DVC, and prepare the stages that waited for it.
rule record:
    localrule: True
    input:
        sentinels.FINISHED_PATTERN,
    output:
        touch(sentinels.RECORDED_PATTERN),
    threads: 0
    priority: 1
    message:
        "Record {wildcards.stage}"
    run:
        RUN.record_stage(wildcards.stage)
