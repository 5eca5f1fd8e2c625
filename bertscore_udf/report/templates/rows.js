const controls = document.getElementById("row-controls");
if (controls) {
  const cards = [...document.querySelectorAll("#rows .row")];
  const shown = () => cards.filter(card => !card.hidden);
  controls.hidden = false;

  document.getElementById("row-filter").addEventListener("input", event => {
    const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const card of cards) {
      const text = [...card.querySelectorAll("[data-column]")].map(part => part.textContent).join(" ").toLowerCase();
      card.hidden = !words.every(word => text.includes(word));
    }
    for (const more of document.querySelectorAll("#rows details")) more.open = words.length > 0;
    document.getElementById("row-count").textContent =
      !words.length ? "" : shown().length ? `${shown().length} of ${cards.length} rows` : "No row has that.";
  });

  document.getElementById("export").addEventListener("click", () => {
    const columns = ["scores", "question", "reference", "earlier answer", "answer", "reason"];
    const texts = (card, column) => [...card.querySelectorAll(`[data-column="${column}"]`)].map(part => part.textContent.trim());
    // The apostrophe keeps a spreadsheet from reading a text as a formula.
    const cell = text => `"${text.replace(/^(?=\s*[=+\-@']|[\t\r])/, "'").replaceAll('"', '""')}"`;
    const byId = new Map(shown().map(card => [card.dataset.id, columns.map(column => texts(card, column).join("\n\n"))]));
    const lines = [["id", ...columns], ...[...byId].map(([id, cells]) => [id, ...cells])];
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines.map(line => line.map(cell).join(",") + "\r\n")], {type: "text/csv"}));
    link.download = "rows.csv";
    link.click();
  });
}
