"""The HTTP routes of the review page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ups.errors import UpsError
from ups.review.schemas import LabelRequest, SampleQuery, UndoRequest
from ups.review.security import AccessGuard
from ups.review.service import ReviewService

STATIC_DIRECTORY = Path(__file__).parent / "static"
# The report has inline scripts. The sandbox gives it an opaque origin and no network access.
REPORT_POLICY = (
    "sandbox allow-scripts; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)


def create_app(service: ReviewService, token: str) -> Starlette:
    """Create the ASGI application. Every request for project data needs `?token=`."""

    def get_sample_id(request: Request) -> str:
        sample_id = request.query_params.get("sample_id", "")
        if sample_id not in service.get_snapshot().indices_by_id:
            raise HTTPException(404, "sample_id is not a sample of this project.")
        return sample_id

    def get_samples(request: Request) -> Response:
        parameters = {key: value for key, value in request.query_params.items() if key != "token"}
        return JSONResponse(service.list_samples(SampleQuery.model_validate(parameters)))

    def get_neighbors(request: Request) -> Response:
        return JSONResponse(service.list_neighbors(get_sample_id(request)))

    def get_preview(request: Request) -> Response:
        snapshot = service.get_snapshot()
        row = snapshot.table["row"][snapshot.indices_by_id[get_sample_id(request)]].as_py()
        content, media_type = snapshot.previews.render_preview(
            row, is_full_size=request.url.path.endswith("original")
        )
        # The page adds the snapshot's version to the URL.
        return Response(content, 200, {"Cache-Control": "private, max-age=3600"}, media_type)

    def get_report(_: Request) -> Response:
        report_path = service.paths.project.final.report
        if not report_path.exists():
            raise HTTPException(404, "There is no report yet. Run the pipeline.")
        return FileResponse(report_path, headers={"Content-Security-Policy": REPORT_POLICY})

    routes = [
        Route("/", lambda _: FileResponse(STATIC_DIRECTORY / "index.html")),
        Route("/report", get_report),
        Route("/api/state", lambda _: JSONResponse(service.get_state())),
        Route("/api/samples", get_samples),
        Route("/api/neighbors", get_neighbors),
        Route("/api/thumbnail", get_preview),
        Route("/api/original", get_preview),
        create_post_route("/api/labels", service.save_labels, LabelRequest),
        create_post_route("/api/undo", service.undo_edits, UndoRequest),
        create_post_route("/api/run", service.start_run),
        create_post_route("/api/stop", service.runs.stop_run),
        Mount("/static", StaticFiles(directory=STATIC_DIRECTORY)),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(AccessGuard, token=token)],
        exception_handlers=dict.fromkeys((UpsError, ValidationError, OSError), render_error),
    )


def create_post_route(
    path: str, operation: Callable[..., Any], body_type: type[BaseModel] | None = None
) -> Route:
    """Create a route that validates its JSON body, and calls `operation` in a worker thread."""

    async def handle_request(request: Request) -> Response:
        arguments = [body_type.model_validate_json(await request.body())] if body_type else []
        return JSONResponse(await run_in_threadpool(operation, *arguments))

    return Route(path, handle_request, methods=["POST"])


def render_error(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        messages = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
        return PlainTextResponse("; ".join(messages), 422)
    return PlainTextResponse(str(error), 400 if isinstance(error, UpsError) else 500)
