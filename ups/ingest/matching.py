"""Matching the ids in label files to samples, with or without directories and extension."""

import re
from collections import defaultdict
from functools import cache, cached_property

from ups.ingest.names import normalize_name
from ups.media.listing import get_extension, get_media_kind

# An id with more matches is ambiguous in any case, and filtering them would take quadratic time.
MAX_FILTERED_MATCHES = 100


class SampleMatcher:
    """Indexes of the sample ids, each built on first use."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = ids
        self._get_suffix_index = cache(self._build_suffix_index)

    def find_by_suffix(self, name: str) -> list[int]:
        """Return the samples whose id equals `name`, or else ends with its components."""
        if name in self._index_by_id:
            return [self._index_by_id[name]]
        components, extension = _parse_path(name)
        if len(components) > self._max_depth:
            return []
        matches = self._get_suffix_index(len(components)).get("/".join(components), [])
        if not extension or len(matches) > MAX_FILTERED_MATCHES:
            return matches
        return [index for index in matches if _parse_path(self.ids[index])[1] in (extension, "")]

    def find_with_prefix(self, name: str) -> tuple[str, list[int]]:
        """Match a name that may start above data.path. Return that prefix and the samples."""
        if matches := self.find_by_suffix(name):
            return "", matches
        components = name.replace("\\", "/").split("/")
        for start in range(1, len(components)):
            if matches := self.find_by_full_path("/".join(components[start:])):
                return "/".join(components[:start]) + "/", matches
        return "", []

    def find_by_full_path(self, name: str) -> list[int]:
        """Return the samples whose id matches `name` in all of its components."""
        matches = self.find_by_suffix(name)[:MAX_FILTERED_MATCHES]
        depth = len(_parse_path(name)[0])
        return [index for index in matches if len(_parse_path(self.ids[index])[0]) == depth]

    def find_samples(self, name: str) -> list[int]:
        return self.find_with_prefix(name)[1]

    def find_similar_id(self, name: str) -> str | None:
        """Return an id whose file name differs only in case or leading zeros."""
        return self._id_by_fuzzy_key.get(_make_fuzzy_key(name))

    def find_by_sanitized_name(self, file_name: str) -> list[str]:
        """Return the ids whose file name becomes `file_name` when a Django server stores it."""
        return self._ids_by_sanitized_name.get(file_name, [])

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {sample_id: index for index, sample_id in enumerate(self.ids)}

    @cached_property
    def _max_depth(self) -> int:
        return 1 + max(sample_id.count("/") + sample_id.count("\\") for sample_id in self.ids)

    @cached_property
    def _id_by_fuzzy_key(self) -> dict[str, str]:
        return {_make_fuzzy_key(sample_id): sample_id for sample_id in self.ids}

    @cached_property
    def _ids_by_sanitized_name(self) -> dict[str, list[str]]:
        ids_by_name = defaultdict(list)
        for sample_id in self.ids:
            file_name = normalize_name(sample_id.rpartition("/")[2]).replace(" ", "_")
            ids_by_name[re.sub(r"[^-\w.]", "", file_name)].append(sample_id)
        return ids_by_name

    def _build_suffix_index(self, depth: int) -> dict[str, list[int]]:
        indices_by_suffix = defaultdict(list)
        for index, sample_id in enumerate(self.ids):
            indices_by_suffix["/".join(_parse_path(sample_id)[0][-depth:])].append(index)
        return indices_by_suffix


def _parse_path(name: str) -> tuple[list[str], str]:
    """Return the path components, and the extension if it is that of an image or clip."""
    name = normalize_name(name)
    extension = get_extension(name) if get_media_kind(name) else ""
    if extension:
        name = name[: -len(extension) - 1]
    components = name.replace("\\", "/").split("/")
    return [part.strip() for part in components if part not in ("", ".")] or [""], extension


def _make_fuzzy_key(name: str) -> str:
    return _parse_path(name)[0][-1].casefold().lstrip("0")
