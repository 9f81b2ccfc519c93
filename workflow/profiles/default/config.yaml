scheduler: greedy
keep-going: true  # a failed seed does not stop the others
quiet: [reason, host]  # `ups status` gives the real reasons
# DVC has the lock and the provenance. Snakemake's own would block the next run after a kill.
nolock: true
drop-metadata: true
