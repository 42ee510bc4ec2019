// The page works without this. It filters the faults, and opens what a link leads to.
const filters = document.getElementById("filters");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
// The ids of the findings of the bin that was clicked, or null.
let bin = null;

function filter() {
  const { operator, severity, text } = filters.elements;
  const words = text.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isFiltered = Boolean(bin || operator.value || severity.value || words.length);
  for (const fault of all(".fault")) {
    const title = fault.querySelector("summary").textContent;
    for (const finding of all(".finding", fault)) {
      const content = (title + finding.textContent).toLowerCase();
      finding.hidden = !(
        (!bin || bin.includes(finding.id)) &&
        ["", finding.dataset.op].includes(operator.value) &&
        ["", fault.dataset.severity].includes(severity.value) &&
        words.every((word) => content.includes(word))
      );
    }
    fault.hidden = !fault.querySelector(".finding:not([hidden])");
  }
  for (const fold of all(".fold")) {
    fold.hidden = !fold.querySelector(".fault:not([hidden])");
    fold.open = isFiltered && !bin;
  }
  const shown = `${all(".fault:not([hidden])").length} of ${all(".fault").length} faults`;
  filters.querySelector("output").value = isFiltered ? shown + (bin ? ", in one bin" : "") : "";
  filters.querySelector("button").hidden = !isFiltered;
}

function clearFilters(onlyBin = null) {
  for (const field of all("input, select", filters)) field.value = "";
  bin = onlyBin;
  filter();
}

function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  for (let part = target; part; part = part.parentElement) {
    if (part.tagName === "DETAILS") part.open = true;
  }
  if (target.dataset.findings) {
    target.scrollIntoView({ block: "center", inline: "nearest" });
    target.focus({ preventScroll: true });
  } else {
    const fault = target.closest(".fault");
    const isFirst = fault?.querySelector(".finding:not([hidden])") === target;
    (isFirst ? fault : target).scrollIntoView();
  }
}

function follow() {
  // A bin's filter lasts for as long as the address is that of one of its findings.
  if (bin && !bin.includes(location.hash.slice(1))) clearFilters();
  reveal();
}

all(".heat a").forEach((link, number) => {
  link.id = `bin-${number}`;
  link.addEventListener("click", (event) => {
    if (!filters) return;
    // Opening a finding moves the cell, so Back must look for the cell and not for its old place.
    event.preventDefault();
    history.replaceState(null, "", `#${link.id}`);
    history.scrollRestoration = "manual";
    history.pushState(null, "", link.hash);
    clearFilters(link.dataset.findings.split(" ").map((id) => `f-${id}`));
    reveal();
  });
});
if (filters) {
  filters.hidden = false;
  filters.addEventListener("input", filter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.querySelector("button").addEventListener("click", () => clearFilters());
}
addEventListener("hashchange", follow);
reveal();
