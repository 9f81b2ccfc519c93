"""Store the model's weights or code. This runs on the submit host, as nodes are often offline."""

from ups.config.decode import DecodeConfig
from ups.config.model import ModelConfig
from ups.features.backbone_directory import write_backbone_directory
from ups.features.defaults import limit_hub_timeout
from ups.runtime.context import StageContext, run_stage


def main(context: StageContext) -> None:
    limit_hub_timeout()
    paths = context.paths
    context.track_inputs(paths.models)
    write_backbone_directory(
        context.register_output(paths.backbone),
        context.get_config(ModelConfig),
        context.get_config(DecodeConfig).size,
        paths,
    )


if __name__ == "__main__":
    run_stage("backbone", main)
