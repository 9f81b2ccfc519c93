"""The parameters and bodies of the page's requests."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ups.review.store import Entry

MAX_PAGE_SIZE = 500
ClassName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00-\x1f]*$")
]
View = Literal["next", "browse", "issues", "spot"]


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SampleQuery(RequestModel):
    """A page of one view. The filters and `sort` apply to the browse view."""

    view: View
    offset: int = Field(0, ge=0)
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    class_name: str | None = None
    split: str | None = None
    name: str | None = None
    accepted: bool | None = None
    reviewed: bool | None = None
    min_confidence: float | None = None
    max_confidence: float | None = None
    min_uncertainty: float | None = None
    max_uncertainty: float | None = None
    sort: Literal["name", "confidence", "-confidence", "uncertainty", "-uncertainty"] = "name"


class LabelChange(RequestModel):
    sample_id: str
    labels: tuple[ClassName, ...] | None  # None skips the sample
    expected: tuple[str, ...] | None  # the true label that the page showed


class LabelRequest(RequestModel):
    view: View
    changes: list[LabelChange] = Field(max_length=MAX_PAGE_SIZE)


class Edit(RequestModel):
    """An applied change, with what is needed to undo it."""

    sample_id: str
    before: Entry | None
    after: Entry


class UndoRequest(RequestModel):
    edits: list[Edit] = Field(max_length=MAX_PAGE_SIZE)
