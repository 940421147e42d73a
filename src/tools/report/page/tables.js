// Draws the view that the address names. Every control only changes the address.

const PAGE = 100;
const [section, search, menus, switches, chips, position, foot, grid] = [
  "tables", "search", "menus", "switches", "chips", "position", "foot", "rows",
].map((id) => document.getElementById(id));

let view;
let columns;
let pages = 1;

function go(to, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  draw();
}

function select(name, label, options) {
  const made = element("select", { name, ariaLabel: label }, ...options);
  made.addEventListener("change", () => go(view.with({ [name]: made.value || null })));
  return made;
}

function menu(name) {
  const { distinct, texts, say = String } = view.table.column(name);
  const values = distinct.map((cell) => texts[cell]).filter(Boolean);
  return select(name, sentence(`${name} filter`), [new Option(`Every ${name}`, ""), ...values.map((value) => new Option(say(value), value))]);
}

function sumsMenu(names) {
  const words = (name) => (name.startsWith(LABEL) ? `By the label ${titleOf(name)}` : `By ${name}`);
  return select("by", "Sum by", names.map((name) => new Option(words(name), name)));
}

function switchFor({ title, column, value }) {
  const box = element("input", { type: "checkbox", name: column, value });
  box.addEventListener("change", () => go(view.with({ [column]: box.checked ? value : null })));
  return element("label", {}, box, title);
}

function heading({ title, column, isAmount, width }) {
  const th = element("th", { scope: "col", className: isAmount ? "amount" : "" });
  th.style.width = width ?? "";
  if (!column) return Object.assign(th, { textContent: title });
  const sort = () => go(view.with({ sort: column, order: th.ariaSort === "ascending" ? "descending" : null }));
  th.dataset.column = column;
  th.append(element("button", { type: "button", onclick: sort }, title));
  return th;
}

/** The controls stay in the document for as long as their table does, so that none loses the focus. */
function drawControls() {
  const layout = LAYOUTS[view.name];
  section.dataset.shown = view.name;
  menus.replaceChildren(layout.sumsBy ? sumsMenu(layout.sumsBy) : "", ...layout.menus.map(menu));
  switches.replaceChildren(...(layout.switches ?? []).map(switchFor));
}

function drawTabs() {
  const kept = (view.filters.get("project") ?? []).map((project) => ["project", project]);
  for (const tab of section.querySelectorAll("nav a")) {
    tab.href = address([["table", tab.dataset.table], ...kept]);
    tab.ariaCurrent = tab.dataset.table === view.name ? "page" : null;
  }
}

/** A filter that no control can show is a link that removes it. */
function drawFilters(rows) {
  const unshown = new Map(view.filters);
  const only = (name) => (view.filters.get(name)?.length === 1 ? view.filters.get(name)[0] : undefined);
  for (const control of menus.querySelectorAll('select:not([name="by"])')) {
    const canShow = only(control.name) && [...control.options].some((option) => option.value === only(control.name));
    control.value = canShow ? only(control.name) : "";
    if (canShow) unshown.delete(control.name);
  }
  menus.querySelectorAll('[name="by"]').forEach((control) => (control.value = view.by.join()));
  for (const box of switches.querySelectorAll("input")) {
    box.checked = only(box.name) === box.value;
    if (box.checked) unshown.delete(box.name);
  }
  const describe = (values) => values.map((value) => (value === "" ? "none" : value === "*" ? "any" : value)).join(" or ");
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
  const column = view.table.column(view.table === projects ? "project" : "resource");
  const isNamed = (row) => column.text(row) === name || column.text(row).endsWith(`/${name}`);
  if (!name || !rows.some(isNamed) || rows.every(isNamed)) return [];
  return [element("a", { className: "chip", href: view.with({ q: `"${name}"` }) }, `Only ${name}`)];
}

function drawLine(line) {
  const cell = ({ title, column, draw: drawCell, isWide, isAmount }) => {
    const children = drawCell ? drawCell(line) : [line.said(column)];
    const td = element("td", { className: isWide ? "wide" : isAmount ? "amount" : "" }, ...children);
    td.dataset.title = title;
    td.classList.toggle("empty", !td.textContent);
    return td;
  };
  return element("tr", {}, ...columns.map(cell));
}

function describeRows(rows, lines) {
  const folded = view.name !== "costs" && lines.length < rows.length ? ` in ${counted(lines.length, "row")}` : "";
  const count = counted(rows.length, LAYOUTS[view.name].noun) + folded;
  if (view.table !== disks || !rows.length) return count;
  const sum = sumOf(rows);
  const cost = sum.unpriced < sum.disks && `an estimated ${exactDollars(sum.cents / 100)} a month`;
  return [count, `${grouped(sum.gb)} GB`, cost, sum.unpriced && `${grouped(sum.unpriced)} unpriced`].filter(Boolean).join(", ");
}

function draw() {
  const former = view;
  view = new View(location.hash, section.dataset.first);
  columns = LAYOUTS[view.name].columns(view);
  if (view.name !== former?.name) drawControls();
  if (view.name !== former?.name || view.by.join() !== former.by.join()) grid.tHead.rows[0].replaceChildren(...columns.map(heading));
  const rows = view.rows();
  drawTabs();
  drawFilters(rows);

  const lines = view.lines(rows);
  pages = Math.max(1, Math.ceil(lines.length / PAGE));
  view.page = Math.min(view.page, pages);
  const first = (view.page - 1) * PAGE;
  const shown = lines.slice(first, first + PAGE);
  grid.tBodies[0].replaceChildren(...shown.map((line) => drawLine(new Line(view, line))));

  const range = pages > 1 ? ` (showing ${grouped(first + 1)}–${grouped(first + shown.length)})` : "";
  position.textContent = describeRows(rows, lines) + range;
  foot.hidden = pages === 1;
  foot.firstElementChild.textContent = `Page ${grouped(view.page)} of ${grouped(pages)}`;
  // A disabled button would drop the focus.
  for (const button of section.querySelectorAll("[data-turn]")) button.ariaDisabled = String(!pageAfter(button));
}

function pageAfter(button) {
  const page = view.page + Number(button.dataset.turn);
  return page >= 1 && page <= pages ? page : undefined;
}

function turn({ currentTarget: button }) {
  const page = pageAfter(button);
  if (!page) return;
  go(view.with({ page }));
  if (foot.contains(button)) showRows();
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
section.querySelectorAll("[data-turn]").forEach((button) => button.addEventListener("click", turn));
window.addEventListener("popstate", draw);
draw();
section.ariaBusy = "false";
if (location.hash) showRows();
