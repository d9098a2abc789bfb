"""The dashboard in headless Chromium, from PATH or else Playwright's own."""

import shutil
from contextlib import asynccontextmanager
from urllib.parse import quote

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from stream_hawkes.settings import Settings
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.web.server import serve
from tests.web import scene

pytestmark = pytest.mark.asyncio(loop_scope="module")
expect.set_options(timeout=20_000)

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Address, heading, and how many charts it draws.
PAGES = [
    ("", "Rising now", 0),
    ("alerts", "Alerts", 0),
    ("accuracy", "Accuracy", 2),
    ("stream", "Stream", 0),
    ("post?id=markup", scene.MARKUP, 2),
    ("post?id=small", "Post small", 2),
    (f"series?id={quote('#football')}", "#football", 1),
    ("series?id=views", "views", 2),
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@asynccontextmanager
async def visit(browser, store, token=None, **context):
    """Fails on any script error, any refusal by the content policy and any foreign request."""
    faults = []
    async with serve(Settings(port=0, token=token), store, scene.PARTITIONS) as url:
        page = await browser.new_page(base_url=url, **context)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith(url) or faults.append(asked.url))
        await page.goto("/")
        yield page
        await page.close()
    assert not faults


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
async def test_every_page_draws_and_fits_the_screen(browser, width, scheme):
    screen = {"viewport": {"width": width, "height": 800}, "color_scheme": scheme}
    async with visit(browser, await scene.filled(), **screen) as page:
        for address, heading, charts in PAGES:
            await page.goto(f"/#/{address}")
            await expect(page.locator("h1")).to_have_text(heading)
            await expect(page.locator("canvas:visible")).to_have_count(charts)
            assert await page.evaluate("document.documentElement.scrollWidth") <= width
            text = await page.inner_text("main")
            assert not [word for word in ("undefined", "NaN", "null", "∞") if word in text]


async def test_post_text_is_never_markup_and_only_web_links_are_links(browser):
    async with visit(browser, await scene.filled()) as page:
        hostile = page.locator(".row", has_text=scene.MARKUP)
        await expect(hostile.locator("a")).to_have_count(1)
        await expect(page.locator("main img, main b")).to_have_count(0)
        linked = page.locator(".row", has_text="A linked post")
        await expect(linked.get_by_text("Original")).to_have_attribute("href", scene.LINK)
        await linked.locator(".title").click()
        await expect(page.locator("h1")).to_have_text("A linked post")
        await expect(page.locator(".prose")).to_contain_text("Attention halves in")


async def test_search_and_filter_last_through_a_visit_to_a_post(browser):
    async with visit(browser, await scene.filled()) as page:
        await page.get_by_text("Alerting").click()
        await page.get_by_label("Search").fill("线路")
        await expect(page.locator(".posts .title")).to_have_text([scene.BREAKOUT_TEXT])
        await expect(page.get_by_label("Search")).to_be_focused()
        async with page.expect_download() as export:
            await page.locator(".posts").get_by_text("Export CSV").click()
        assert len((await (await export.value).path()).read_text("utf-8").splitlines()) == 2

        await page.locator(".posts .title").click()
        await expect(page.locator("h1")).to_have_text(scene.BREAKOUT_TEXT)
        await page.go_back()
        await expect(page.get_by_label("Search")).to_have_value("线路")
        await expect(page.get_by_label("Alerting")).to_be_checked()
        await page.get_by_label("Search").fill("nothing like this")
        await expect(page.locator(".posts")).to_contain_text("No match")


async def test_the_page_follows_the_stream_and_says_what_is_going_on(browser):
    store = MemoryStore()
    async with visit(browser, store) as page:
        notice, rows = page.locator("#notice"), page.locator(".posts .row")
        await expect(notice).to_contain_text("starting")
        await expect(page.locator(".posts")).to_contain_text("No forecasts yet")

        await scene.filled(store)
        await expect(rows).to_have_count(20)
        await expect(notice).to_be_empty()
        await page.locator(".posts").get_by_text("Show more").click()
        await expect(rows).to_have_count(40)

        await page.context.set_offline(True)
        await expect(notice).to_contain_text("cannot be reached")
        await expect(rows).to_have_count(40)

        await scene.commit(store, [scene.heartbeat(silent_s=600)] * scene.PARTITIONS)
        await page.context.set_offline(False)
        await expect(notice).to_contain_text("No events have arrived for 10 min")

        await page.goto("/#/post?id=unknown")
        await expect(page.locator("main")).to_contain_text("No live post has this id")


async def test_signing_in_leads_to_the_page_that_was_asked_for(browser):
    async with visit(browser, await scene.filled(), token="sesame") as page:
        await page.goto("/#/alerts")
        await page.fill("#token", "wrong")
        await page.get_by_role("button").click()
        await expect(page.get_by_role("alert")).to_be_visible()
        await page.fill("#token", "sesame")
        await page.get_by_role("button").click()
        await expect(page.locator("h1")).to_have_text("Alerts")
