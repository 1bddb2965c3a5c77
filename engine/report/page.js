const form = document.getElementById("filters");
const list = document.querySelector("main");
const rows = [...list.children];
function show() {
  const words = form.elements.search.value.toLowerCase();
  const statuses = [...form.querySelectorAll("input[value]:checked")].map((box) => box.value);
  for (const row of rows) {
    row.hidden = !statuses.includes(row.dataset.status) || !row.textContent.toLowerCase().includes(words);
  }
}
form.addEventListener("input", show);
form.addEventListener("submit", (event) => event.preventDefault());
form.elements.slowest.addEventListener("input", (event) => {
  rows.sort((a, b) => (event.target.checked && b.dataset.ms - a.dataset.ms) || a.dataset.index - b.dataset.index);
  for (const row of rows) list.append(row);
});
show();
