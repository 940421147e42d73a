// Draws the view that the address names. Every control only changes the address.

const PAGE = 100;
const [section, search, menus, chips, position, previous, next, grid] = [
  "tables", "search", "menus", "chips", "position", "previous", "next", "rows",
].map((id) => document.getElementById(id));

let view;
let pages = 1;

function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  draw();
}

function menu(table, column) {
  const values = table.distinct(column).map((cell) => texts[cell]).filter(Boolean);
  const word = (value) => (["kind", "verdict", "coverage"].includes(column) ? WORDS[value] : value);
  const select = element("select", { name: column, ariaLabel: sentence(`${column} filter`) });
  select.append(new Option(`Every ${column}`, ""), ...values.map((value) => new Option(word(value), value)));
  select.addEventListener("change", () => go(view.with({ [column]: select.value || null })));
  return select;
}

function heading({ title, column, isAmount }) {
  const th = element("th", { scope: "col", className: isAmount ? "amount" : "" });
  if (!column) return Object.assign(th, { textContent: title });
  const sort = () => go(view.with({ sort: column, order: th.ariaSort === "ascending" ? "descending" : null }));
  th.dataset.column = column;
  th.append(element("button", { type: "button", onclick: sort }, title));
  return th;
}

/** The controls stay in the document for as long as their table does, so that none loses the focus. */
function drawControls(table) {
  const layout = LAYOUTS[table.name];
  grid.className = table.name;
  menus.replaceChildren(...layout.menus.map((column) => menu(table, column)));
  grid.tHead.rows[0].replaceChildren(...layout.columns.map(heading));
  section.querySelectorAll("nav a").forEach((tab) => (tab.ariaCurrent = tab.dataset.table === table.name ? "page" : null));
}

/** A filter that no menu can show is a link that removes it. */
function drawFilters(rows) {
  const unshown = new Map(view.filters);
  for (const select of menus.children) {
    const values = view.filters.get(select.name) ?? [];
    const canShow = values.length === 1 && values[0] && [...select.options].some((option) => option.value === values[0]);
    select.value = canShow ? values[0] : "";
    if (canShow) unshown.delete(select.name);
  }
  const describe = (values) => values.map((value) => ({ "": "none", "*": "any" })[value] ?? value).join(" or ");
  const removal = ([column, values]) =>
    element("a", { className: "chip", href: view.with({ [column]: null }), title: "Remove this filter" }, `${column}: ${describe(values)} ×`);
  chips.replaceChildren(...[...unshown].map(removal), ...wholeNameOffer(rows));
  if (search.value !== view.search) search.value = view.search;
  for (const th of grid.tHead.rows[0].cells) {
    th.ariaSort = view.sort && th.dataset.column === view.sort ? (view.isDescending ? "descending" : "ascending") : null;
  }
}

/** A search for `vm-1` also finds `vm-10`. */
function wholeNameOffer(rows) {
  const name = view.search.trim();
  const column = view.table.name === "projects" ? "project" : "resource";
  const isNamed = (row) => `/${view.table.text(row, column)}`.endsWith(`/${name}`);
  if (!name || !rows.some(isNamed) || rows.every(isNamed)) return [];
  return [element("a", { className: "chip", href: view.with({ q: `"${name}"` }) }, `Only ${name}`)];
}

function line(table, row) {
  const values = table.object(row);
  const cell = ({ title, column, draw: drawCell, isWide, isAmount }) => {
    const children = drawCell ? drawCell(values, problemsOf(table, row)) : [values[column]];
    const td = element("td", { className: isWide ? "wide" : isAmount ? "amount" : "" }, ...children);
    td.dataset.title = title;
    td.classList.toggle("empty", !td.textContent);
    return td;
  };
  return element("tr", {}, ...LAYOUTS[table.name].columns.map(cell));
}

function draw() {
  const former = view?.table;
  view = new View(location.hash, section.dataset.first);
  const { table } = view;
  if (table !== former) drawControls(table);
  const rows = view.rows();
  drawFilters(rows);

  pages = Math.max(1, Math.ceil(rows.length / PAGE));
  view.page = Math.min(view.page, pages);
  const first = (view.page - 1) * PAGE;
  const shown = rows.slice(first, first + PAGE);
  grid.tBodies[0].replaceChildren(...shown.map((row) => line(table, row)));

  const size = table.name === "disks" ? `, ${grouped(rows.reduce((sum, row) => sum + Number(table.text(row, "gb")), 0))} GB` : "";
  const range = pages > 1 ? ` (showing ${grouped(first + 1)}–${grouped(first + shown.length)})` : "";
  position.textContent = counted(rows.length, LAYOUTS[table.name].noun) + size + range;
  // A disabled button would drop the focus.
  previous.ariaDisabled = String(view.page === 1);
  next.ariaDisabled = String(view.page === pages);
}

function turn(by) {
  const page = view.page + by;
  if (page >= 1 && page <= pages) go(view.with({ page }));
}

function showRows() {
  section.scrollIntoView();
  position.focus({ preventScroll: true });
}

function goToSearch() {
  section.scrollIntoView();
  search.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const followed = event.target.closest('a[href^="#"]');
  if (!followed || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(followed.hash);
  if (!followed.dataset.table) showRows();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  goToSearch();
});
document.getElementById("skip").addEventListener("click", goToSearch);
document.getElementById("filters").addEventListener("submit", (event) => event.preventDefault());
// A search is one step in the history, however many keys it took.
search.addEventListener("input", () => go(view.with({ q: search.value || null }), { replace: view.search !== "" }));
previous.addEventListener("click", () => turn(-1));
next.addEventListener("click", () => turn(1));
window.addEventListener("popstate", draw);
draw();
if (location.hash) showRows();
