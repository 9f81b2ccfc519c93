"""The location of each artifact in a project. docs/artifacts.md describes their contents."""

from pathlib import Path


class GenerationPaths:
    """The files of one trained network: a generation, the chosen one or the delivered one."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.model = directory / "model.safetensors"
        self.uncertainty = directory / "uncertainty.parquet"
        self.embeddings = directory / "embeddings.npy"
        self.neighbors = directory / "neighbours.npy"
        self.inference_outputs = (self.uncertainty, self.embeddings, self.neighbors)
        self.manifest = directory / "manifest.parquet"
        self.decisions = directory / "decisions.parquet"
        self.metrics = directory / "metrics.json"
        self.class_metrics = directory / "classes.parquet"


class FinalPaths(GenerationPaths):
    """The deliverables. The directory is self-contained, so a copy of it can be loaded."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.backbone = directory / "backbone"
        self.verdict = directory / "verdict.json"
        self.acceptance = directory / "acceptance.json"
        self.prototypes = directory / "prototypes.npy"
        self.labels = directory / "labels.csv"
        self.label_next = directory / "label_next.csv"
        self.label_issues = directory / "label_issues.csv"
        self.summary = directory / "summary.json"
        self.report = directory / "report.html"


class ProjectPaths:
    """The files of the project at `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.params = root / "params.yaml"
        self.models = root / "models"
        self.logs = root / "logs"
        self.work = root / ".ups"  # checkpoints, caches and locks, which DVC does not track
        self.corrections = root / "data/corrections"
        self.review_table = self.corrections / "review.csv"
        self.review_rounds = root / "data/rounds.csv"
        self.edited = root / "data/edited"

        self.prepared = root / "data/prepared"
        self.checked = self.prepared / "checked.txt"
        self.files = self.prepared / "files.parquet"
        self.labels = self.prepared / "labels.parquet"
        self.classes = self.prepared / "classes.json"
        self.pixels = self.prepared / "pixels.npy"
        self.rows = self.prepared / "rows.parquet"
        self.backbone = self.prepared / "backbone"
        self.features = self.prepared / "features.npy"
        self.class_embeddings = self.prepared / "class_embeddings.parquet"
        self.model_inputs = (self.backbone, self.pixels, self.features)
        self.training_inputs = (*self.model_inputs, self.class_embeddings)

        self.chosen_root = root / "data/chosen"
        self.chosen = GenerationPaths(self.chosen_root / "generation")
        self.crossfit = self.chosen_root / "crossfit.parquet"
        self.final = FinalPaths(root / "data/final")

    def get_weights_cache(self) -> Path | None:
        """Return the cache of downloads in a project on scratch storage, and otherwise None."""
        directory = self.work / "weights"
        return directory if directory.is_dir() else None

    def get_seed_directory(self, seed: int) -> Path:
        return self.root / f"data/runs/seed{seed}"

    def get_samples_path(self, seed: int) -> Path:
        return self.get_seed_directory(seed) / "samples.parquet"

    def get_ground_truth_path(self, seed: int) -> Path:
        """Return the path of the hidden and test labels, which only evaluate and report read."""
        return self.root / f"data/held/seed{seed}/truth.parquet"

    def get_calibration_path(self, seed: int) -> Path:
        """Return the path of the labels that are reserved for deliver.target_precision."""
        return self.root / f"data/held/seed{seed}/calibration.parquet"

    def get_generation_paths(self, seed: int, generation: int) -> GenerationPaths:
        return GenerationPaths(self.get_seed_directory(seed) / f"gen{generation}")

    def get_training_manifest_path(self, seed: int, generation: int) -> Path:
        """Return the path of the manifest that `generation` trains on."""
        predecessor = f"gen{generation - 1}" if generation else "start"
        return GenerationPaths(self.get_seed_directory(seed) / predecessor).manifest
