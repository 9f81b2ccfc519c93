# Other targets: a generation, an output, or a stage by its DVC name.
# A rule whose output was the file itself would delete it, so the path names a rule instead.
for target in RUN.list_extra_targets(sys.argv[1:]) if RUN else []:

    rule:
        name: target
        input:
            lambda _, target=target: RUN.get_target_inputs(RUN.resolve_target(target)),
