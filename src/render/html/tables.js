// Sorting and filtering. The pages read the same without it.
for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    const isNumber = header.classList.contains("number");
    const text = (row) => row.cells[column].textContent;
    const value = (row) => {
      const number = parseFloat(text(row).replace(/,/g, "").replace("<0.01", "0.005"));
      return Number.isNaN(number) ? -1 : number;
    };
    const compare = isNumber ? (a, b) => value(a) - value(b) : (a, b) => text(a).localeCompare(text(b), "en", { numeric: true });
    button.addEventListener("click", () => {
      const ascending = header.getAttribute("aria-sort") !== "ascending";
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      body.append(...[...body.rows].sort((a, b) => (ascending ? compare(a, b) : compare(b, a))));
    });
  });
  if (body.rows.length > 8) {
    const filter = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
    filter.addEventListener("input", () => {
      for (const row of body.rows) row.hidden = !row.textContent.toLowerCase().includes(filter.value.toLowerCase());
    });
    table.parentElement.before(filter);
  }
}
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));
