import socket
from pathlib import Path

import httpx
import psutil
import pytest
from filelock import FileLock

from tests.integration.review.conftest import TOKEN, ReviewClient, read_review_rows
from ups.errors import ProjectError
from ups.review.runs import write_run_state
from ups.review.server import serve_project

DATA_PATHS = ["/", "/report", "/api/state", "/api/samples", "/api/thumbnail", "/api/labels"]


def test_requests_need_token(client):
    for path in DATA_PATHS:
        for parameters in ({}, {"token": "expired"}, {"token": "é"}):
            assert client.http.get(path, params=parameters).status_code == 403


def test_host_and_origin_must_be_loopback(client):
    for headers, expected_status in [
        ({"host": "localhost:9000"}, 200),  # an SSH tunnel from another port
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "site.invalid"}, 403),
        ({"host": "localhost.site.invalid"}, 403),
        ({"origin": "http://site.invalid"}, 403),
        ({"origin": "http://127.0.0.1:9000"}, 403),
        ({"origin": "null"}, 403),
    ]:
        response = client.http.get("/api/state", params={"token": TOKEN}, headers=headers)
        assert response.status_code == expected_status, headers


def test_only_samples_are_served(client):
    Path("photos/notes.txt").write_text("not a sample")

    for sample_id in ("notes.txt", "../params.yaml", str(Path("params.yaml").resolve()), ""):
        assert client.get("original", sample_id=sample_id).status_code == 404
    assert client.http.get("/static/%2e%2e/app.py").status_code == 404


def test_invalid_labels_are_rejected(client):
    sample = client.list_samples("next")[0]

    for labels, expected_status in [([], 400), (["a", "b"], 400), ([" "], 422), (["a\nb"], 422)]:
        assert client.save_labels("next", sample, labels).status_code == expected_status
    unknown_sample = sample | {"sample_id": "missing.png"}
    assert client.save_labels("next", unknown_sample, ["cat"]).status_code == 400
    assert read_review_rows() == {}


def test_labels_reach_table_after_scan_even_if_server_restarts(client):
    paths = client.service.paths
    sample = client.list_samples("next")[0]
    write_run_state(paths, status="running", start_time=0)
    with FileLock(paths.run_lock):
        paths.run_log.write_text("Job 2: scan\n")
        client.save_labels("next", sample, ["cat"])
        restarted = ReviewClient()
        assert read_review_rows() == {}
        assert restarted.get_state()["counts"]["untrained"] == 1
        assert restarted.post("run").status_code == 400

        paths.run_log.write_text("Job 2: scan\n3 of 12 steps (25%) done\nJob 5: split@0\n")
        run = restarted.get_state()["run"]

    assert (run["status"], run["job"], run["progress"]) == ("running", "split@0", 0.25)
    assert read_review_rows() == {sample["sample_id"]: ("cat", "requested")}
    assert restarted.get_state()["run"]["status"] == "stopped"


def test_failed_run_reports_stage_error(client, project):
    Path("data/corrections/typo.csv").write_text("file,label\nmissing.png,cat\n")
    with pytest.raises(SystemExit):
        project.run("scan")
    write_run_state(client.service.paths, status="failed", start_time=0)

    error = client.get_state()["run"]["error"]

    assert error.startswith("scan")
    assert "missing.png" in error


def test_server_listens_on_loopback_and_kill_loses_nothing(create_review_project, start_server):
    create_review_project()
    process, url = start_server()
    change = {"sample_id": "photo50.png", "labels": ["fox"], "expected": None}

    body = {"view": "browse", "changes": [change]}
    httpx.post(url.replace("/?", "/api/labels?"), json=body, trust_env=False).raise_for_status()
    addresses = {entry.laddr.ip for entry in psutil.Process(process.pid).net_connections()}
    process.kill()

    assert addresses == {"127.0.0.1"}
    assert read_review_rows() == {"photo50.png": ("fox", "correction")}


def test_busy_port_and_missing_project_are_reported(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(ProjectError, match=f"port {port}"):
            serve_project(Path(), port=port, open_browser=False)
    with pytest.raises(ProjectError, match="ups init"):
        serve_project(Path("data"), open_browser=False)
