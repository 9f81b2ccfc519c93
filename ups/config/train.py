"""The `train` section of params.yaml."""

from typing import Literal

from pydantic import Field

from ups.config.base import BaseConfig

OptimizerName = Literal["muon", "adamw", "sgd"]


class TrainConfig(BaseConfig):
    """How each generation's new network is trained."""

    steps: int | None = Field(1500, ge=1, description="null: only epochs limits the training")
    epochs: float = Field(400, gt=0, description="upper limit, which can end training before steps")
    batch_size: int = Field(128, ge=2)
    optimizer: Literal["auto", OptimizerName] = Field(
        "auto", description="auto: muon for built-in networks, otherwise adamw; sgd is the paper's"
    )
    lr: float | None = Field(None, gt=0, description="null: a default for the optimizer and model")
    label_smoothing: float = Field(0.2, ge=0, lt=1)
    labelled_share: float = Field(
        0.25, ge=0, lt=1, description="minimum fraction of a batch with true labels"
    )
    negative_share: float = Field(
        0.03, ge=0, le=0.5, description="maximum fraction of a batch with only negatives"
    )
    negative_weight: float = Field(0.05, ge=0, description="single-label: of the negatives' loss")
    class_balance: float = Field(
        0.5, ge=0, le=1, description="0 learns the class frequencies, 1 ignores them"
    )
    augment: Literal["standard", "randaugment", "strong", "none"] = Field(
        "standard",
        description="standard: the five settings below; randaugment and strong add RandAugment",
    )
    flip: bool = Field(True, description="mirror images; disable for text, digits or laterality")
    shift: float = Field(
        0.125, ge=0, le=0.5, description="maximum shift, as a fraction of the side"
    )
    warp: float = Field(0.1, ge=0, le=1, description="strength of rotation, shear and zoom")
    colour: float = Field(0.25, ge=0, le=1, description="strength of colour jitter")
    cutout: float = Field(0.5, ge=0, le=1, description="maximum side of the erased square")
    shrink: float = Field(
        0.8, ge=0, le=1, description="fast, fast-deep: fraction of the steps at reduced resolution"
    )
    mixup: float = Field(0.0, ge=0, description="MixUp's alpha; 0 disables it")
    cutmix: float = Field(
        0.0, ge=0, le=1, description="probability that another sample fills the erased square"
    )
    reselect_steps: int = Field(
        0, ge=0, description="select again at this interval within a generation; 0 disables it"
    )
    lora_rank: int = Field(
        0, ge=0, le=256, description="pretrained models: train LoRA adapters; 0 disables them"
    )
    cuda_graph: bool = Field(
        True, description="CUDA: replay the step as a graph; false: run eagerly"
    )
    compile: bool | None = Field(
        None, description="CUDA: use torch.compile; null: if the run is long enough to repay it"
    )
