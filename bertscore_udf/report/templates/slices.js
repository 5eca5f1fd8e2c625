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
}));

const filter = document.getElementById("filter");
filter.hidden = false;
filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const row of body.rows) {
    row.hidden = !words.every(word => row.dataset.name.toLowerCase().includes(word));
  }
});
