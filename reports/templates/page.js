// The page works without this. It opens what a link leads to, and narrows the findings to a bin's.
const filter = document.getElementById("filter");

function narrow(ids) {
  for (const finding of document.querySelectorAll(".finding")) {
    finding.hidden = ids !== null && !ids.includes(finding.id.slice(2));
  }
  filter.hidden = ids === null;
  if (ids) filter.firstChild.textContent = `Only the findings of one bin: ${ids.length}.`;
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.tagName === "DETAILS") target.open = true;
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  if (link?.dataset.findings && filter) narrow(link.dataset.findings.split(" "));
  if (link) reveal(link.hash);
  if (target.matches("#filter button")) narrow(null);
});
reveal(location.hash);
