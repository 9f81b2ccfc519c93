"""The split and the candidate class that a file's directories imply."""

from collections import defaultdict
from typing import NamedTuple

from ups.config.data import DataConfig
from ups.ingest.annotations import HELD_OUT_SPLITS, POOL_SPLIT
from ups.ingest.names import (
    is_listed_class,
    is_unlabeled_name,
    normalize_name,
    parse_split_name,
    split_words,
)
from ups.media.array_split import SPLIT_ALIASES

Directory = tuple[str, ...]
WRAPPER_NAMES = ("images", "videos", "data")


class PathAnnotation(NamedTuple):
    split: str | None  # None if the file is outside the layout
    class_name: str | None = None
    fallback_split: str | None = None  # applies if `class_name` proves not to be a class


def annotate_paths(paths: list[str], config: DataConfig) -> list[PathAnnotation]:
    """Return an annotation for each relative file path."""
    parents = [path.rpartition("/")[0] for path in paths]
    directories = {parent: tuple(filter(None, parent.split("/"))) for parent in set(parents)}
    tree = _DirectoryTree(list(directories.values()), config)
    annotations = {parent: tree.annotate_directory(path) for parent, path in directories.items()}
    return [annotations[parent] for parent in parents]


class _DirectoryTree:
    def __init__(self, directories: list[Directory], config: DataConfig) -> None:
        self.config = config
        self.children: dict[Directory, set[str]] = defaultdict(set)
        for directory in directories:
            for depth, name in enumerate(directory):
                self.children[directory[:depth]].add(name)
        self.top: Directory = ()  # the first directory below any wrappers
        while len(self.children[self.top]) == 1:
            only_child = (*self.top, *self.children[self.top])
            is_beside_files = self.top in directories and not self.children[only_child]
            if is_beside_files or self._parse_split(only_child):
                break
            self.top = only_child
        top_directories = {name: (*self.top, name) for name in self.children[self.top]}
        self.splits = {name: self._parse_split(path) for name, path in top_directories.items()}
        has_class_root = any(
            self.splits[name] == "train" and self.children[path]
            for name, path in top_directories.items()
        )
        for name, path in top_directories.items():
            if has_class_root:
                self.splits[name] = self.splits[name] or _find_split_word(name)
            elif self._is_class_sibling(path):
                self.splits[name] = None
        self.has_train = "train" in self.splits.values()

    def annotate_directory(self, directory: Directory) -> PathAnnotation:
        depth = len(self.top)
        if len(directory) <= depth:
            is_outside = self.has_train or len(directory) < depth
            return PathAnnotation(None if is_outside else "train")
        name, *descendants = directory[depth:]
        if split := self.splits[name]:
            class_name = None if split == POOL_SPLIT else self._find_class(directory, depth + 1)
            return self._build_annotation(directory, split, class_name)
        if self.has_train:
            return PathAnnotation(None)
        for index, descendant in enumerate(descendants):  # cat/test/, or batch1/test/cat/
            split = SPLIT_ALIASES.get(descendant.lower())
            if split and (index == 0 or split in HELD_OUT_SPLITS):
                class_name = [*descendants[index + 1 :], name][0]
                return self._build_annotation(directory, split, class_name)
        annotation = self._build_annotation(directory, "train", name)
        if is_listed_class(name, self.config):
            return annotation
        return annotation._replace(fallback_split=parse_split_name(name))

    def _build_annotation(
        self, directory: Directory, split: str, class_name: str | None
    ) -> PathAnnotation:
        names = directory[len(self.top) :]
        if class_name is None or any(is_unlabeled_name(name, self.config) for name in names):
            return PathAnnotation(split)
        return PathAnnotation(split, normalize_name(class_name))

    def _is_class_sibling(self, directory: Directory) -> bool:
        """Next to class directories, one that holds only files may be a class: train, bus, car."""
        if self.splits[directory[-1]] == POOL_SPLIT or self.children[directory]:
            return False
        return any(not self._parse_split((*self.top, name)) for name in self.splits)

    def _find_class(self, directory: Directory, depth: int) -> str | None:
        while depth < len(directory) and self._is_wrapper(directory[: depth + 1]):
            depth += 1
        return directory[depth] if depth < len(directory) else None

    def _is_wrapper(self, directory: Directory) -> bool:
        """Return whether this is the middle directory of train/train/cat/ or test/images/."""
        is_only_child = len(self.children[directory[:-1]]) == 1
        return is_only_child and directory[-1].lower() in (directory[-2].lower(), *WRAPPER_NAMES)

    def _parse_split(self, directory: Directory) -> str | None:
        """A name such as seg_test is a split if it has subdirectories. "test tube" has none."""
        name = directory[-1]
        if is_listed_class(name, self.config):
            return None
        if name.lower() in SPLIT_ALIASES:
            return SPLIT_ALIASES[name.lower()]
        if len(self.children[directory[:-1]]) == 1 and self.children[directory]:
            return None
        if is_unlabeled_name(name, self.config):
            return POOL_SPLIT
        return _find_split_word(name) if self.children[directory] else parse_split_name(name)


def _find_split_word(name: str) -> str | None:
    splits = {SPLIT_ALIASES[word] for word in split_words(name) if word in SPLIT_ALIASES}
    return splits.pop() if len(splits) == 1 else None
