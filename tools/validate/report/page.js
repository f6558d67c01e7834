// Sorts the layer table by the column that is clicked: errors from the largest down, the rest upwards.
const table = document.querySelector("table.sortable");
const heads = [...table.tHead.rows[0].cells];
for (const [column, head] of heads.entries()) {
  head.addEventListener("click", () => {
    const body = table.tBodies[0];
    const isFigure = column > 0 && body.rows[0]?.cells[column].dataset.key !== undefined;
    const before = head.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : isFigure;
    for (const other of heads) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const compare = (a, b) =>
      a.dataset.key === undefined
        ? a.textContent.localeCompare(b.textContent, "en", { numeric: true })
        : a.dataset.key - b.dataset.key;
    const sign = descending ? -1 : 1;
    body.append(...[...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column])));
  });
}
