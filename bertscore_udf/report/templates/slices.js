const table = document.getElementById("slices");
const body = table.tBodies[0];
const headers = [...table.tHead.rows[0].cells];

headers.forEach((header, column) => header.addEventListener("click", () => {
  const ascending = header.getAttribute("aria-sort") !== "ascending";
  headers.forEach(other => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const key = row => column ? parseFloat(row.cells[column].dataset.value) : row.dataset.name;
  const order = (a, b) => column ? a - b : a.localeCompare(b);
  const rows = [...body.rows];
  const hasValue = row => !Number.isNaN(key(row));
  const sorted = rows.filter(hasValue).sort((a, b) => order(key(a), key(b)) * (ascending ? 1 : -1));
  body.append(...sorted, ...rows.filter(row => !hasValue(row)));
  table.parentElement.scrollTop = 0;
}));

document.getElementById("slice-controls").hidden = false;
document.getElementById("filter").addEventListener("input", event => {
  const typed = event.target.value.toLowerCase().trim();
  const rows = [...body.rows].map(row => [row, row.dataset.values.toLowerCase().split("\n")]);
  const isWhole = text => rows.some(([, values]) => values.includes(text));
  // "de" is a language, and not also the start of "delivery".
  const tests = (isWhole(typed) ? [typed] : typed.split(/[\s,]+/)).filter(Boolean).map(word =>
    isWhole(word) ? value => value === word : value => value.includes(word));
  for (const [row, values] of rows) row.hidden = !tests.every(test => values.some(test));
  const shown = rows.filter(([row]) => !row.hidden).length;
  document.getElementById("slice-count").textContent =
    !typed ? "" : shown ? `${shown} of ${rows.length} slices` : "No slice has that value.";
  table.parentElement.scrollTop = 0;
});
