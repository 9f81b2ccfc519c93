"""The samples that the report shows, and their thumbnails."""

import base64
import io
from dataclasses import dataclass
from functools import reduce
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image
from pyarrow import csv

from ups.artifacts.predictions import PredictionReader
from ups.artifacts.samples import Samples
from ups.spreadsheets.text import convert_to_text

CARD_COUNT = 16
THUMBNAIL_SIZE = 128
STRIP_FRAME_COUNT = 3
CSV_BLOCK_BYTES = 2**23


@dataclass(frozen=True)
class Card:
    sample_index: int
    title: str
    detail: str


def sample_accepted_cards(samples: Samples, labels_path: Path) -> list[Card]:
    """Draw accepted rows of labels.csv uniformly. The file is streamed, since it can be large."""
    space = samples.space
    text_columns = ["sample_id", "label", "confidence", "accepted"]
    batches = csv.open_csv(
        labels_path,
        csv.ReadOptions(block_size=CSV_BLOCK_BYTES),
        csv.ParseOptions(newlines_in_values=True),
        csv.ConvertOptions(column_types=dict.fromkeys(text_columns, pa.string())),
    )
    tag_columns = slice(1, 1 + len(space.classes))
    rng = np.random.default_rng(0)
    reservoir = batches.schema.empty_table()
    random_keys = np.empty(0)
    for batch in batches:
        if space.is_single_label:
            mask = pc.equal(batch["accepted"], "true")
        else:
            mask = reduce(pc.or_, (pc.equal(tag, "yes") for tag in batch.columns[tag_columns]))
        rows = pa.table(batch.filter(mask))
        random_keys = np.append(random_keys, rng.random(len(rows)))
        kept_indices = np.argsort(random_keys)[:CARD_COUNT]
        reservoir = pa.concat_tables([reservoir, rows]).take(kept_indices)
        random_keys = random_keys[kept_indices]
    table = pa.table(list(map(convert_to_text, reservoir.columns)), reservoir.column_names)
    if space.is_single_label:
        titles = table["label"].to_pylist()
        details = [f"confidence {float(text):.2f}" for text in table["confidence"].to_pylist()]
    else:
        decisions = np.transpose([column.to_pylist() for column in table.columns[tag_columns]])
        titles = [", ".join(compress(space.classes, row == "yes")) for row in decisions]
        details = [f"{np.sum(row == 'undecided')} undecided" for row in decisions]
    return _build_cards(samples, table, titles, details)


def select_uncertain_cards(samples: Samples, uncertainty_path: Path, min_mean: float) -> list[Card]:
    """Return the pool samples with the largest deviation in a class of at least `min_mean`."""
    reader = PredictionReader(uncertainty_path)
    if samples.space.is_single_label:
        labels = samples.space.encode_classes(reader.read_column("predicted"))
        mean = reader.read_column("confidence").to_numpy()
        std = reader.read_column("uncertainty").to_numpy()
    else:
        chunks = []
        for group_index in range(len(reader.row_groups)):
            means = reader.read_row_group("mean", group_index)
            variances = reader.read_row_group("var", group_index) * (means >= min_mean)
            class_indices = variances.argmax(1)
            entries = (np.arange(len(means)), class_indices)
            chunks.append((class_indices, means[entries], np.sqrt(variances[entries])))
        labels, mean, std = map(np.concatenate, zip(*chunks, strict=True))
    indices = np.flatnonzero(samples.get_split_mask("pool") & (mean >= min_mean) & (std > 0))
    return [
        Card(index, samples.space.classes[labels[index]], f"{mean[index]:.2f} ± {std[index]:.2f}")
        for index in indices[np.argsort(-std[indices], kind="stable")[:CARD_COUNT]]
    ]


def select_issue_cards(samples: Samples, issues: pa.Table) -> list[Card]:
    """Return the first rows of label_issues.csv."""
    issues = issues.slice(0, CARD_COUNT)
    details = [f"suggested: {text}" for text in issues["suggested"].to_pylist()]
    return _build_cards(samples, issues, issues["given"].to_pylist(), details)


def encode_thumbnail(pixels: np.ndarray) -> str:
    """Return a data URL for an image (size, size, channels), or for a strip of a clip's frames."""
    size = pixels.shape[-2]
    if pixels.ndim == 4:
        frame_indices = np.linspace(0, len(pixels) - 1, STRIP_FRAME_COUNT).astype(int)
        pixels = np.hstack(list(pixels[frame_indices]))
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    if size > THUMBNAIL_SIZE:
        image = image.resize((THUMBNAIL_SIZE * image.width // size, THUMBNAIL_SIZE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=92, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def _build_cards(
    samples: Samples, table: pa.Table, titles: list[str], details: list[str]
) -> list[Card]:
    # The cells of a spreadsheet are trimmed when they are read.
    indices = pc.index_in(table[0], pc.utf8_trim_whitespace(samples.ids)).to_pylist()
    return [card for card in map(Card, indices, titles, details) if card.sample_index is not None]
