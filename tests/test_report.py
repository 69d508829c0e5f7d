import shutil
from pathlib import Path

import pytest
from helpers import noisy, photo, save

from denoisecli.frames import plain_frame
from denoisecli.report.page import as_html
from denoisecli.report.preview import preview, spread

HOSTILE = "<img src=x onerror=alert(1)> $table &amp;.png"


@pytest.fixture
def page():
    api, browser = pytest.importorskip("playwright.sync_api"), shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_page()


def test_the_page_works_in_a_browser(cli, page):
    for name, sigma in ((HOSTILE, 10), ("b.png", 40), ("c.png", 3)):
        save(f"in/{name}", noisy(photo(), sigma))
        save(f"gt/{name}", photo())
    cli("batch", "in", "--reference", "gt", "--report", "r.html")
    events = []
    for kind in ("dialog", "pageerror", "request"):
        page.on(kind, lambda event: events.append(getattr(event, "url", event)))
    page.goto(address := Path("r.html").absolute().as_uri())
    names = page.locator("tbody td:first-child")
    page.get_by_role("button", name="PSNR", exact=True).click()
    assert names.all_text_contents() == ["b.png", HOSTILE, "c.png"]
    page.locator("th[aria-sort]").click()
    assert names.all_text_contents() == ["c.png", HOSTILE, "b.png"]
    slider = page.locator(".slider").first
    before = slider.screenshot()
    slider.locator("input").click(position={"x": 10, "y": 40})
    assert slider.screenshot() != before
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)") and events == [address]


def test_one_image_and_score_have_reports_too(cli):
    save("a.png", noisy(photo()))
    save("b.png", photo())
    cli("a.png", "-o", "c.tif", "--report", "one.html")
    cli("score", "a.png", "b.png", "--report", "two.html")
    assert "Removed noise" in Path("one.html").read_text("utf-8") and "Difference" in Path("two.html").read_text(
        "utf-8"
    )


def test_a_thousand_images_make_a_small_page():
    rows = [{"name": f"{number}.png", "psnr": 30.0, "ssim": 0.9} for number in range(1000)]
    previews = [preview(row["name"], [plain_frame(noisy(photo()))], [plain_frame(photo())]) for row in spread(rows)]
    page = as_html("", rows, previews)
    assert len(page) < 1_000_000 and b"12 of 1000" in page
