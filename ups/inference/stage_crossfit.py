"""Cross-fitting in the audit stage: the whole loop of a head, or generation 0 of a network."""

import math
from dataclasses import replace

import numpy as np

from ups.artifacts.class_embeddings import read_class_embeddings
from ups.artifacts.samples import Samples, build_manifest_rows
from ups.artifacts.tables import read_array
from ups.config.infer import InferConfig
from ups.config.shadowing import uses_lora
from ups.heads.dataset import encode_samples, is_head
from ups.inference.crossfit import MOMENTS, CrossFit, KnownLabels, cross_fit, cross_fit_head
from ups.inference.scorer import Scores, load_scorer
from ups.inference.self_training import SelfTraining, parse_generation_configs
from ups.inference.stage_inputs import create_stage_compute, get_input_path
from ups.models.spec import ModelSpec
from ups.runtime.context import StageContext

MIN_POOL_LIMIT = 4096
POOL_LIMIT_PER_CLASS = 50
NETWORK_FOLD_COUNT = 3
NETWORK_STEP_FRACTION = 0.5  # of generation 0's steps, for each fold
BATCH_SIZE = 2048
LOOP_SECTIONS = ("model", "train", "infer", "select", "generations")


def cross_fit_in_stage(
    context: StageContext, spec: ModelSpec, samples: Samples, known_mask: np.ndarray
) -> CrossFit:
    """Return out-of-fold scores of the samples in `known_mask`. `spec` is generation 0's."""
    input_rows = read_array(get_input_path(context.paths, spec))
    cross_fit_model = _cross_fit_head if is_head(spec) else _cross_fit_network
    return cross_fit_model(context, spec, samples, known_mask, input_rows)


def _cross_fit_head(
    context: StageContext,
    spec: ModelSpec,
    samples: Samples,
    known_mask: np.ndarray,
    input_rows: np.ndarray,
) -> CrossFit:
    params = {name: context.get_param(name) for name in LOOP_SECTIONS}
    pool_limit = max(MIN_POOL_LIMIT, POOL_LIMIT_PER_CLASS * len(spec.space.classes))
    class_embeddings = read_class_embeddings(context.paths.class_embeddings)
    indices, encoded = encode_samples(
        spec, samples, input_rows, class_embeddings, known_mask, pool_limit
    )
    configs = parse_generation_configs(params, spec.seed)
    # A generation that trains LoRA adapters is too costly to repeat in each fold.
    is_whole_loop = not uses_lora(params)
    loop = SelfTraining(encoded, spec.space, configs if is_whole_loop else configs[:1])
    labels = _read_known_labels(samples, known_mask)
    result = cross_fit_head(loop, labels, np.flatnonzero(known_mask[indices]))
    return replace(result, is_whole_loop=is_whole_loop)


def _cross_fit_network(
    context: StageContext,
    spec: ModelSpec,
    samples: Samples,
    known_mask: np.ndarray,
    input_rows: np.ndarray,
) -> CrossFit:
    from ups.training.resumable import train_in_stage

    limit = {"epochs": spec.train.epochs * NETWORK_STEP_FRACTION}
    if spec.train.steps:
        limit = {"steps": math.ceil(spec.train.steps * NETWORK_STEP_FRACTION)}
    spec = replace(spec, train=spec.train.model_copy(update=limit))
    config = context.get_config(InferConfig, 0)
    compute = create_stage_compute(context)
    indices = np.flatnonzero(known_mask)
    labels = _read_known_labels(samples, known_mask)
    sample_ids = samples.ids.take(indices)
    manifest = build_manifest_rows(spec.space, sample_ids, "labelled", labels.targets)
    sources = (context.paths.get_samples_path(context.seed),)

    def score_fold(
        fold: int, training_mask: np.ndarray, holdout_mask: np.ndarray
    ) -> dict[int, Scores]:
        fold_manifest = manifest.filter(training_mask)
        model_path = train_in_stage(
            context, spec, samples, fold_manifest, compute, sources, suffix=f"-{fold}"
        )
        scorer = load_scorer(model_path, context.paths.backbone, lambda: compute, config=config)
        rows = samples.rows[indices[holdout_mask]]
        batches = [
            scorer.score_inputs(input_rows[batch])
            for batch in np.split(rows, range(BATCH_SIZE, len(rows), BATCH_SIZE))
        ]
        return {0: {kind: np.concatenate([b[kind] for b in batches]) for kind in MOMENTS}}

    return cross_fit(labels, NETWORK_FOLD_COUNT, score_fold, is_whole_loop=False)


def _read_known_labels(samples: Samples, known_mask: np.ndarray) -> KnownLabels:
    indices = np.flatnonzero(known_mask)
    trainable_mask = samples.get_split_mask("labelled") | samples.table["held_out"].to_numpy()
    groups = samples.table["group"].to_numpy()[indices]
    return KnownLabels(samples.space, samples.get_targets(indices), groups, trainable_mask[indices])
