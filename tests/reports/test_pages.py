"""The pages in a real Chromium, and the Markdown in a real parser."""

import shutil

import numpy as np
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

from opconform.reports.model import CoverageTable, Tally
from opconform.reports.store import write_report


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Open a file on a phone's screen. It must ask for nothing else and raise no error."""
    page = browser.new_page(viewport={"width": 375, "height": 700})
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def visit(path):
        page.goto(path.as_uri())
        return page

    yield visit
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert (len(requests), errors) == (1, [])
    page.close()


def test_a_green_run(build, visit, tmp_path):
    page = visit(build.store(build.report(command="opconform run"), tmp_path) / "index.html")
    expect(page.locator("h1")).to_have_text("✓ acme 1.2 conforms")
    assert page.locator(".heat td[class]").all_inner_texts() == [*["✓ 5"] * 3, "?", "⊘", "⊘"]
    expect(page.get_by_text("opconform run")).to_be_visible()
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_among_100_failures_a_cell_leads_to_its_own(build, visit, tmp_path):
    case = build.case(np.zeros((300, 200)), [[7]], np.ones((1, 200)), "float32")
    large = build.finding("z", build.evidence(case, case.data), variant="rows", source="fn main()")
    report = build.report(large, *(build.finding(f"f{n}") for n in range(99)))
    cells = {"rows": Tally(failed=1, findings=["z"]), "scan": Tally(passed=1)}
    report.operators["ScatterND"].tables.append(
        CoverageTable(name="variants", axes=["variant"], cells=cells)
    )
    write_report(report, tmp_path)
    page = visit(tmp_path / "index.html")
    expect(page.locator("h1")).to_contain_text("does not conform")
    page.locator("tr", has_text="rows").get_by_role("link").click()
    finding = page.locator(".finding:visible")
    expect(finding).to_have_count(1)
    expect(finding.locator("svg")).to_be_visible()
    assert set(finding.locator(".wrong.failed").all_inner_texts()) == {"0.0"}
    finding.get_by_text("Source of rows").click()
    expect(finding.get_by_text("fn main()")).to_be_visible()
    page.get_by_role("button", name="Show all").click()
    expect(page.locator(".finding:visible")).to_have_count(100)


def test_a_comparison(build, command, visit, tmp_path):
    before = build.store(build.report(build.finding("old")), tmp_path / "a")
    after = build.store(build.report(build.finding("new"), version=build.hostile), tmp_path / "b")
    command("compare", before, after, "--html", tmp_path / "both.html")
    page = visit(tmp_path / "both.html")
    expect(page.locator("h1")).to_have_text("1 broke, 1 fixed")
    assert page.locator("script, img").count() == 0


@pytest.fixture
def hostile_report(build, tmp_path):
    said = build.hostile
    texts = dict.fromkeys(["summary", "stderr", "source", "variant", "depends", "rule"], said)
    run = dict.fromkeys(["name", "version", "device", "command"], said)
    findings = [build.finding(f"f{n}", **texts) for n in range(11)]
    report = build.report(*findings, notes=[said], options={said: said}, **run)
    report.operators["ScatterND"].unsupported[said] = 1
    return build.store(report, tmp_path)


def test_what_an_executor_said_stays_text_in_html(hostile_report, visit):
    page = visit(hostile_report / "index.html")
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.evaluate("window.hit") is None
    expect(page.locator("h1")).to_contain_text("<script>window.hit=1</script>")


@pytest.mark.parametrize("name", ["summary.md", "failures/f0/README.md"])
def test_what_an_executor_said_stays_text_in_markdown(hostile_report, name):
    html = MarkdownIt().enable("table").render((hostile_report / name).read_text())
    assert not any(tag in html for tag in ("<script", "<img", "<a ", "\x1b"))
    device = next(line for line in html.split("<tr>") if "<td>device</td>" in line)
    assert "|[a](b)" in device
