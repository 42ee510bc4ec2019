"""The pages in a real Chromium, and the Markdown in a real parser."""

import re
import shutil
import zipfile

import numpy as np
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

from opconform.reports.bundle import read_bundle
from opconform.reports.model import CoverageTable, Tally
from opconform.reports.store import write_report


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Open a file, by default on a phone. It must ask for nothing else and raise no error."""
    page = browser.new_page()
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def visit(path, fragment="", width=375):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri() + fragment)
        return page

    yield visit
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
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
    expect(page.locator(".fault:visible")).to_have_count(100)


@pytest.fixture
def mixed(build, tmp_path):
    """One bin with an advisory and 16 faults, one of which shows in two operators."""
    findings = [build.finding(f"f{n}") for n in range(15)]
    findings += [build.finding(op, op=op, effect="narrowed") for op in ("Trilu", "ScatterND")]
    findings.append(build.finding("a-nan", severity="advisory", effect="dropped a NaN"))
    return build.store(build.report(*findings), tmp_path) / "index.html"


def test_faults_fit_the_first_screen_and_can_be_filtered(mixed, visit):
    page = visit(mixed, width=1280)
    faults = page.locator(".fault:visible")
    expect(faults).to_have_count(16)
    expect(faults.last).to_be_in_viewport(ratio=1)
    page.get_by_label("Operator").select_option("Trilu")
    expect(faults).to_contain_text(["narrowed"])
    expect(page.locator("output")).to_have_text("1 of 17 faults")
    page.get_by_role("button", name="Show all").click()
    page.get_by_label("Severity").select_option("advisory")
    expect(faults).to_have_text([re.compile("dropped a NaN")])
    page.get_by_label("Severity").select_option("")
    page.get_by_label("Text").fill("NARROW trilu-18")
    expect(faults).to_have_text([re.compile("narrowed")])


@pytest.mark.parametrize("width", [375, 1280])
def test_a_failed_cell_opens_a_failure_and_back_returns_to_it(mixed, visit, width):
    page = visit(mixed, width=width)
    cell = page.locator(".heat .failed a")
    cell.click()
    assert page.url.endswith("#f-ScatterND")
    expect(page.locator(".fault[open] .what")).to_be_in_viewport(ratio=1)
    page.locator(".fault[open] .what").hover()  # which fails if anything lies over it
    page.go_back()
    expect(cell).to_be_focused()
    expect(cell).to_be_in_viewport()
    expect(page.locator("output")).to_be_empty()


def test_a_link_opens_a_finding_that_is_folded_away(mixed, visit):
    page = visit(mixed, "#f-a-nan")
    expect(page.locator("#f-a-nan .tensor").first).to_be_in_viewport()


def test_a_bundle_is_saved_whole_from_a_page_without_its_folder(mixed, visit, tmp_path):
    original = tmp_path / "failures/f3"
    names = {str(path.relative_to(original.parent)) for path in original.rglob("*.*")}
    shutil.rmtree(original.parent)
    page = visit(mixed, "#f-f3")
    with page.expect_download() as download:
        page.locator("#f-f3").get_by_role("link", name="save the bundle").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert set(archive.namelist()) == names and "f3/repro.py" in names
        archive.extractall(tmp_path / "saved")
    assert read_bundle(tmp_path / "saved/f3").record.finding.id == "f3"


def test_a_comparison(build, command, visit, tmp_path):
    before = build.store(build.report(build.finding("old")), tmp_path / "a")
    after = build.store(build.report(build.finding("new"), version=build.hostile), tmp_path / "b")
    command("compare", before, after, "--html", tmp_path / "both.html")
    page = visit(tmp_path / "both.html")
    expect(page.locator("h1")).to_have_text("Findings: 1 broke, 1 not checked again")
    assert page.locator("script, img").count() == 0
    assert [link.get_attribute("href") for link in page.get_by_role("link").all()] == [
        "b/index.html#f-new",
        "a/index.html#f-old",
    ]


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
