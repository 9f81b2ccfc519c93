import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from tests.integration.review.conftest import read_review_rows
from tests.support.browser import browser as browser
from tests.support.review_page import ReviewPage

pytestmark = pytest.mark.browser


@pytest.fixture
def open_page(browser):
    """Open a URL in a new tab. Script errors and requests to other hosts fail the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.set_default_timeout(15_000)
    request_urls = []
    context.on("request", lambda request: request_urls.append(request.url))
    tabs = []

    def open_tab(url):
        tabs.append(ReviewPage(context, url))
        return tabs[-1]

    yield open_tab
    context.close()
    assert [tab.errors for tab in tabs] == [[]] * len(tabs)
    assert all(url.startswith("http://127.0.0.1:") for url in request_urls)


def read_saved_labels():
    return {sample_id: row[0] for sample_id, row in read_review_rows().items()}


def test_label_next_from_keyboard(create_review_project, start_server, open_page):
    create_review_project()
    tab = open_page(start_server()[1])
    suggestions = tab.read_cards()
    ids = list(suggestions)
    assert len(list(itertools.groupby(suggestions.values()))) == 3
    assert tab.page.locator(".card").last.bounding_box()["y"] < 720 - 150

    tab.press_keys("2", "-", "Space", "ArrowRight", "Space", "3")
    expected = {ids[0]: "dog", ids[2]: "fox", ids[3]: "fox"}
    assert read_saved_labels() == expected
    tab.type_class("Snow owl")
    tab.type_class("snow")
    expected |= {ids[4]: "Snow owl", ids[5]: "Snow owl"}
    tab.press_keys("1", "Control+z")
    assert read_saved_labels() == expected

    tab.press_keys("Enter")
    assert read_saved_labels() == expected | {key: suggestions[key] for key in ids[6:]}
    assert tab.read_cards().keys().isdisjoint(ids)

    tab.page.reload()
    tab.wait_until_idle()
    tab.press_keys("Control+z")
    assert read_saved_labels() == expected


def test_spot_check_issues_and_browse_from_keyboard(create_review_project, start_server, open_page):
    create_review_project()
    tab = open_page(start_server()[1])

    tab.switch_view("spot")
    spot_id = tab.page.inner_text("#spot-name")
    tab.press_keys("-", "Enter", "+")
    assert tab.page.inner_text("#detail-fields") == tab.page.inner_text("#neighbors") == ""
    tab.press_keys("Escape", "3")
    assert read_review_rows() == {spot_id: ("fox", "spot_check")}

    tab.switch_view("issues")
    issue_id = next(iter(tab.read_cards()))
    suggestion = tab.page.inner_text(".card .name").removeprefix("suggested: ")
    tab.press_keys("=")
    assert read_review_rows()[issue_id] == (suggestion, "given")

    tab.switch_view("browse")
    tab.press_keys("/", "7", "7")
    tab.page.wait_for_selector(".card[data-sample-id='photo77.png']")
    tab.press_keys("Enter", "+")
    tab.page.wait_for_selector("#neighbors figure:nth-child(9)")
    image = tab.page.locator("#detail-preview img")
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 60
    tab.press_keys("2")
    assert read_review_rows()["photo77.png"] == ("dog", "correction")


def test_tags_toggle_and_markup_stays_text(create_review_project, start_server, open_page):
    classes = ["<b>bold", "<img src=x>", "a & b"]
    create_review_project(task="multi", classes=classes, prefix="<b>#?%")
    tab = open_page(start_server()[1])
    sample_id, text = next(iter(tab.read_cards().items()))
    suggested_tags = {name for name in classes if name in text}

    tab.press_keys("1", "3")

    assert set(json.loads(read_saved_labels()[sample_id])) == suggested_tags ^ set(classes[::2])
    assert tab.page.locator("#palette span").all_inner_texts() == classes
    assert tab.page.locator("b, img[src=x]").count() == 0
    image = tab.page.locator(".card img").first
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 60

    tab.switch_view("spot")
    spot_id = tab.page.inner_text("#spot-name")
    tab.press_keys("2", "Enter")
    assert read_review_rows()[spot_id] == ('["<img src=x>"]', "spot_check")


def test_second_tab_and_dead_server_are_reported(create_review_project, start_server, open_page):
    create_review_project()
    process, url = start_server()
    first_tab = open_page(url)
    second_tab = open_page(url)
    first_tab.type_class("owl")

    second_tab.press_keys("Enter")
    assert "another tab" in second_tab.page.inner_text("#error")
    assert read_saved_labels()[next(iter(first_tab.read_cards()))] == "owl"

    process.kill()
    process.wait()
    second_tab.press_keys("1")
    assert "nothing can be saved" in second_tab.page.inner_text("#error")
    assert second_tab.page.locator(".card.reviewed").count() == 0


def test_failed_run_shows_error_and_keeps_results(create_review_project, start_server, open_page):
    create_review_project()  # it has no Snakefile, so Snakemake exits at once
    tab = open_page(start_server()[1])

    tab.press_keys("Control+Enter")

    tab.page.wait_for_selector("#run-status:text('The run failed')", timeout=60_000)
    assert "Snakefile" in tab.page.text_content("#run-log")
    expected = json.loads(Path("data/final/verdict.json").read_text())["pool_accuracy"]["estimate"]
    assert f"{expected:.1%}" in tab.page.inner_text("#tiles")
    assert f"{expected:.1%}" in tab.page.inner_text("#history-rows")


def test_cold_start_with_clips_creates_classes(project, start_server, open_page):
    clips = np.random.default_rng(0).integers(256, size=(8, 6, 24, 24, 3), dtype=np.uint8)
    np.savez("clips.npz", x=clips)
    project.update_params({"data.path": "clips.npz", "decode.size": 16, "decode.frames": 4})
    project.run("scan", "decode")
    tab = open_page(start_server()[1])
    ids = list(tab.read_cards())

    tab.type_class("walk")
    tab.type_class("run")
    tab.page.wait_for_selector("#palette button:nth-child(2)")
    tab.press_keys("Shift+ArrowRight", "1", "Enter")

    assert read_saved_labels() == {ids[0]: "walk", ids[1]: "run", ids[2]: "walk", ids[3]: "walk"}
    image = tab.page.locator(".card img").first
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 16
