"""Normalization of class and file names, and the names that are not evidence of a class."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from ups.config.data import DataConfig
from ups.media.array_split import SPLIT_ALIASES

# Soft hyphen, zero-width space, direction marks and the byte order mark. The zero-width joiners
# are kept, because they change how some scripts are displayed.
INVISIBLE_PATTERN = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# Matched against the words of a name, joined without separators.
UNLABELED_PATTERN = re.compile(
    r"(un(labell?ed|sorted|classified|categori[sz]ed|annotated|tagged|assigned|reviewed)"
    r"|(no|without|needs?)(label|class|tag|categor|annotation)(s|y|es|ies|l?ing)?"
    r"|not(yet)?(labell?ed|sorted|classified|annotated|tagged)"
    r"|to(do|(be)?(sort|label|classif|annotat|review|tag)(y|e|l?ed|ied|ged)?))"
    r"(images?|imgs|photos|videos|clips|files|data|set|pool)?"
)
# Spreadsheet errors in any locale (#N/A, #NV, #REF!, #WERT!), and what programs write for null.
MISSING_VALUE_PATTERN = re.compile(
    r"#[^\sa-z\d][^\sa-z]*[!?]|#N[/.]?[ABDV]|#{3,}|Err:\d{3}|\\N"
    r"|(?i:null|nan|nat|n/a|n\.a\.|<na>|undefined|tb[acd]|\((blank|empty|null|none)\))"
)
MISSING_SYMBOL_PATTERN = re.compile("[?]+|[-\u2013\u2014]+|[.]+")
DOUBTFUL_LABEL_PATTERN = re.compile(r"unknown|unsure|not sure|unclear|skip(ped)?", re.IGNORECASE)
# Directories that usually record when, where or how files were collected.
BATCH_DIRECTORY_PATTERN = re.compile(
    r"(?i:(week|wk|day|month|batch|session|run|part|round|upload|import|export|shoot|set|folder"
    r"|cam|camera|site|trip|card|dump|images?|photos?|videos?)[\W_]*\d[\d\W_]*"
    r"|(images?|imgs?|photos?|pictures?|pics|videos?|clips|data|files|dcim|misc|new|unknown|te?mp"
    r"|backups?|inbox|incoming|downloads?|uploads?|thumbnails|thumbs|masks|duplicates)"
    r"|(new|untitled)[\W_]*(folder|images|photos|data|files|batch)[\d\W_]*)"
    r"|(19|20)\d\d([-_. ][01]\d(\D.*)?|[01]\d[0-3]\d(\D.*)?)|\d\d?[-_.]\d\d?[-_.](19|20)\d\d"
    r"|[1-9]\d\d[A-Z_]{5}"  # cameras' directories, such as 100CANON
)
# Words that may accompany the name of a split, as in test_images or instances_val2017.
GENERIC_WORDS = frozenset(
    {"annotations", "classes", "data", "dataset", "files", "gt", "images", "img", "imgs"}
    | {"instances", "label", "labels", "list", "metadata", "photos", "set", "split", "videos"}
)


def normalize_name(name: str) -> str:
    """Return `name` in NFC, without invisible characters and with ordinary spaces.

    macOS decomposes the accents in file names, and spreadsheets do not.
    """
    if name.isascii():
        return name.strip()
    name = INVISIBLE_PATTERN.sub("", unicodedata.normalize("NFC", name))
    return re.sub(r"[^\S\n\t]", " ", name).strip()


def make_confusable_key(name: str) -> str:
    """Return a key that is equal for names that differ only in case, spacing or hidden marks."""
    visible = (
        character
        for character in " ".join(name.split())
        if unicodedata.category(character) not in ("Cc", "Cf")
        and not "\ufe00" <= character <= "\ufe0f"
    )
    return "".join(visible).casefold()


def make_spreadsheet_key(name: str) -> str | float:
    """Return a key that a spreadsheet's conversions preserve: 007 to 7, or true to TRUE."""
    if name[-1:].isdigit():
        with suppress(ValueError):
            return float(name)
    return make_confusable_key(normalize_name(name))


def make_natural_sort_key(name: str) -> tuple[list[str | int], str]:
    """Return a key that sorts 2 before 10."""
    tokens = enumerate(re.split("([0-9]+)", name.casefold()))
    return [int(token) if index % 2 else token for index, token in tokens], name


def split_words(name: str) -> list[str]:
    """Return the lowercase runs of letters in `name`."""
    return re.findall(r"[^\W\d_]+", name.lower())


def parse_split_name(name: str) -> str | None:
    """Return the split that a file or directory name denotes, ignoring generic words."""
    words = [word for word in split_words(name) if word not in GENERIC_WORDS]
    return SPLIT_ALIASES.get(words[0]) if len(words) == 1 else None


def is_confirmed_class(name: str, config: DataConfig) -> bool:
    return _matches_any(name, config.confirmed_classes or ())


def is_listed_class(name: str, config: DataConfig) -> bool:
    """Return whether `name` is confirmed literally. A wildcard never overrides a reserved name."""
    return normalize_name(name) in map(normalize_name, config.confirmed_classes or ())


def is_unlabeled_name(name: str, config: DataConfig) -> bool:
    """Return whether a directory, column or cell with this name means "no label"."""
    if is_listed_class(name, config):
        return False
    is_builtin = UNLABELED_PATTERN.fullmatch("".join(split_words(name))) is not None
    return is_builtin or _matches_any(name, config.unlabelled_names or ())


def _matches_any(name: str, patterns: Iterable[str]) -> bool:
    # fnmatch would also expand "?" and "[", which are plausible cell values.
    expressions = (re.escape(normalize_name(pattern)).replace(r"\*", ".*") for pattern in patterns)
    return any(re.fullmatch(expression, normalize_name(name)) for expression in expressions)
