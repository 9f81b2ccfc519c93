"""Embed the class names. This runs on the submit host, which has the backbone's download."""

from ups.artifacts.class_embeddings import write_class_embeddings
from ups.artifacts.tables import read_json
from ups.config.model import ModelConfig
from ups.features.defaults import limit_hub_timeout
from ups.features.prompts import embed_class_names
from ups.runtime.context import StageContext, run_stage


def main(context: StageContext) -> None:
    limit_hub_timeout()
    paths = context.paths
    context.track_inputs(paths.classes, paths.backbone)
    dataset = read_json(paths.classes)
    embeddings = None
    if dataset["kind"] == "image":  # the features of clips are not in the text tower's space
        embeddings = embed_class_names(dataset["classes"], context.get_config(ModelConfig), paths)
    output_path = context.register_output(paths.class_embeddings)
    write_class_embeddings(output_path, dataset["classes"], embeddings)


if __name__ == "__main__":
    run_stage("prompts", main)
