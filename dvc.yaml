# The only graph. `dvc repro` runs it, and workflow/Snakefile reads it.
# A stage depends on its script and on its fingerprint, which check computes from the library
# modules that the script imports (docs/running.md).
# `meta` is for Snakemake (docs/cluster.md): local, parallel, shards, and gpu, which names the
# kind of backbone (frozen or unfrozen) for which the stage uses a GPU.
stages:
  check:
    cmd: python -m stages.check
    meta: {local: true, predicted: true}  # Snakemake computes its outputs when it plans a run
    deps: [stages, params.yaml]
    outs:  # persistent, so that the run cache never replaces the check
      - data/prepared/checked.txt: {persist: true}
      - data/prepared/fingerprints: {persist: true}
      - .ups/library/ups: {persist: true, cache: false}  # a link to the installed library
      - .ups/inputs/volatile: {persist: true, cache: false}

  watch:
    cmd: python -m stages.watch
    meta: {local: true}
    deps:
      - data/prepared/checked.txt
      - .ups/inputs/data.path  # a link that check makes
      - ${data.labels}
      - data/corrections
    params: [data.path]
    outs:
      - data/prepared/watch.txt: {persist: true}

  scan:
    cmd: python -m stages.scan
    meta: {parallel: true}
    deps:
      - stages/scan.py
      - data/prepared/fingerprints/scan.json
      - data/prepared/watch.txt
    params:
      - data.task
      - data.id_column
      - data.label_columns
      - data.split_column
      - data.group_column
      - data.tag_separator
      - data.confirmed_classes
      - data.unlabelled_names
    outs:  # persistent, since scan reads its previous labels
      - data/prepared/files.parquet: {persist: true}
      - data/prepared/labels.parquet: {persist: true}
      - data/prepared/classes.json: {persist: true}

  decode:
    cmd: python -m stages.decode
    meta: {parallel: true}
    deps:
      - stages/decode.py
      - data/prepared/fingerprints/decode.json
      - data/prepared/files.parquet
    params: [decode]
    outs: [data/prepared/pixels.npy, data/prepared/rows.parquet]

  split:
    matrix: {seed: "${seeds}"}
    cmd: python -m stages.split --seed ${item.seed}
    deps:
      - stages/split.py
      - data/prepared/fingerprints/split.json
      - data/prepared/labels.parquet
      - data/prepared/rows.parquet
    params:
      - data.keep_labels
      - data.val_fraction
      - data.test_fraction
      - data.calibration_fraction
      - select.shares
      - deliver.target_precision
      - deliver.risk
    outs:
      - data/runs/seed${item.seed}/samples.parquet
      - data/runs/seed${item.seed}/start/manifest.parquet
      - data/held/seed${item.seed}/truth.parquet
      - data/held/seed${item.seed}/calibration.parquet

  backbone:
    cmd: python -m stages.backbone
    meta: {local: true}  # compute nodes are often offline
    deps:
      - stages/backbone.py
      - data/prepared/fingerprints/backbone.json
      - models
    params:
      - model.name
      - model.pretrained
      - model.frozen
      - model.extra_backbones
      - model.layers
      - model.int8
      - model.input_size
      - decode.size
    outs: [data/prepared/backbone]

  prompts:
    cmd: python -m stages.prompts
    meta: {local: true}
    deps:
      - stages/prompts.py
      - data/prepared/fingerprints/prompts.json
      - data/prepared/backbone
      - data/prepared/classes.json
    params: [model.prompt]
    outs: [data/prepared/class_embeddings.parquet]

  features:
    cmd: python -m stages.features
    meta: {parallel: true, gpu: frozen, shards: true}
    deps:
      - stages/features.py
      - data/prepared/fingerprints/features.json
      - data/prepared/backbone
      - data/prepared/pixels.npy
      - data/prepared/rows.parquet
    outs: [data/prepared/features.npy]

  train:
    matrix: &grid {seed: "${seeds}", gen: "${generations}"}
    cmd: python -m stages.train --seed ${item.seed} --generation ${item.gen.id}
    meta: {parallel: true, gpu: unfrozen}
    deps:
      - stages/train.py
      - data/prepared/fingerprints/train.json
      - data/prepared/backbone
      - data/prepared/pixels.npy
      - data/prepared/rows.parquet
      - data/prepared/features.npy
      - data/prepared/class_embeddings.parquet
      - data/runs/seed${item.seed}/samples.parquet
      - data/runs/seed${item.seed}/${item.gen.after}/manifest.parquet
    params: [model, train, "generations.${item.gen.id}.train"]
    outs: ["data/runs/seed${item.seed}/gen${item.gen.id}/model.safetensors"]

  infer:
    matrix: *grid
    cmd: python -m stages.infer --seed ${item.seed} --generation ${item.gen.id}
    meta: {parallel: true, gpu: unfrozen, shards: true}
    deps:
      - stages/infer.py
      - data/prepared/fingerprints/infer.json
      - data/prepared/backbone
      - data/prepared/pixels.npy
      - data/prepared/features.npy
      - data/runs/seed${item.seed}/samples.parquet
      - data/runs/seed${item.seed}/gen${item.gen.id}/model.safetensors
    params: [infer, "generations.${item.gen.id}.infer"]
    outs:
      - data/runs/seed${item.seed}/gen${item.gen.id}/uncertainty.parquet
      - data/runs/seed${item.seed}/gen${item.gen.id}/embeddings.npy
      - data/runs/seed${item.seed}/gen${item.gen.id}/neighbours.npy

  select:
    matrix: *grid
    cmd: python -m stages.select --seed ${item.seed} --generation ${item.gen.id}
    meta: {parallel: true}
    deps:
      - stages/select.py
      - data/prepared/fingerprints/select.json
      - data/runs/seed${item.seed}/samples.parquet
      - data/runs/seed${item.seed}/gen${item.gen.id}/uncertainty.parquet
      - data/runs/seed${item.seed}/gen${item.gen.id}/neighbours.npy
    params: [select, train.reselect_steps, "generations.${item.gen.id}.select"]
    outs:
      - data/runs/seed${item.seed}/gen${item.gen.id}/manifest.parquet
      - data/runs/seed${item.seed}/gen${item.gen.id}/decisions.parquet

  evaluate:
    matrix: *grid
    cmd: python -m stages.evaluate --seed ${item.seed} --generation ${item.gen.id}
    deps:
      - stages/evaluate.py
      - data/prepared/fingerprints/evaluate.json
      - data/held/seed${item.seed}/truth.parquet
      - data/runs/seed${item.seed}/samples.parquet
      - data/runs/seed${item.seed}/gen${item.gen.id}/uncertainty.parquet
      - data/runs/seed${item.seed}/gen${item.gen.id}/manifest.parquet
      - data/runs/seed${item.seed}/gen${item.gen.id}/decisions.parquet
    outs:
      - data/runs/seed${item.seed}/gen${item.gen.id}/metrics.json
      - data/runs/seed${item.seed}/gen${item.gen.id}/classes.parquet

  choose:
    cmd: python -m stages.choose --seed ${seeds[0]}
    deps:
      - stages/choose.py
      - data/prepared/fingerprints/choose.json
      - data/runs/seed${seeds[0]}
      - data/held/seed${seeds[0]}/calibration.parquet
      - data/chosen/crossfit.parquet
    params: [generations]
    outs: [data/chosen/generation, data/final/verdict.json]

  refit:
    cmd: python -m stages.refit --seed ${seeds[0]}
    meta: {parallel: true, gpu: unfrozen}
    deps:
      - stages/refit.py
      - data/prepared/fingerprints/refit.json
      - data/prepared/backbone
      - data/prepared/pixels.npy
      - data/prepared/features.npy
      - data/prepared/class_embeddings.parquet
      - data/runs/seed${seeds[0]}/samples.parquet
      - data/chosen/generation
    outs:
      - data/final/model.safetensors
      - data/final/backbone
      - data/final/uncertainty.parquet
      - data/final/embeddings.npy
      - data/final/neighbours.npy
      - data/final/prototypes.npy

  audit:
    cmd: python -m stages.audit --seed ${seeds[0]}
    meta: {parallel: true, gpu: unfrozen}
    deps:
      - stages/audit.py
      - data/prepared/fingerprints/audit.json
      - data/prepared/backbone
      - data/prepared/pixels.npy
      - data/prepared/features.npy
      - data/prepared/class_embeddings.parquet
      - data/runs/seed${seeds[0]}/samples.parquet
    params: [model, train, infer, select, generations]
    outs: [data/chosen/crossfit.parquet]

  deliver:
    cmd: python -m stages.deliver --seed ${seeds[0]}
    meta: {parallel: true}
    deps:
      - stages/deliver.py
      - data/prepared/fingerprints/deliver.json
      - data/runs/seed${seeds[0]}/samples.parquet
      - data/held/seed${seeds[0]}/calibration.parquet
      - data/chosen/crossfit.parquet
      - data/chosen/generation
      - data/final/verdict.json
      - data/final/uncertainty.parquet
      - data/final/embeddings.npy
    params: [deliver, select, generations]
    outs:
      - data/final/acceptance.json
      # Kept, so that the stage can move an edited copy aside before it writes a new one.
      - data/final/labels.csv: {persist: true, cache: false}
      - data/final/label_next.csv: {persist: true, cache: false}
      - data/final/label_issues.csv: {persist: true, cache: false}

  report:
    cmd: python -m stages.report
    deps:
      - stages/report.py
      - data/prepared/fingerprints/report.json
      - data/prepared/pixels.npy
      - data/runs
      - data/held
      - data/final/verdict.json
      - data/final/acceptance.json
      - data/final/uncertainty.parquet
      - data/final/labels.csv
      - data/final/label_next.csv
      - data/final/label_issues.csv
    params: [seeds, generations, select]
    outs: [data/final/report.html]
    metrics: [data/final/summary.json]
    plots:
      - data/final/generations.csv: {x: generation, y: score, title: Score by generation}
