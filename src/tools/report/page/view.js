// Which rows are shown. A view is the address's fragment and nothing else, so a link, a reload and Back all restore it.

/** The costs are the disks, summed. */
const TABLES = new Map(Object.entries({ problems, cases, disks, costs: disks, projects }));
/** Their cells are items joined by spaces. A filter on one asks for an item or, with `*`, for any. */
const LIST_COLUMNS = ["lacks_labels", "vms", "schedules", "exempt_from"];
/** The members of a group fail alike if they agree in these. */
const ALIKE = { problems: ["group", "kind", "policy", "rule", "code"], cases: ["group", "verdict", "policy", "faults"] };
/** What the costs can be sorted by, beside what they are summed by. */
const SUMS = ["disks", "gb", "cents", "unpriced"];

/**
 * A word in quotes is a whole name or the end of one, which a message may quote too. A word with a slash ends where a
 * name does. Anything else may be part of a text.
 */
function pattern(term) {
  const unquoted = term.replace(/^["'“”]|["'“”]$/g, "");
  const bare = unquoted.replace(/^\S*?\/(?=projects\/)/, "");
  // The screen does not show the backticks of a remedy.
  const source = bare.replace(/[^\p{L}\p{N}]/gu, (mark, at) => `${at ? "`?" : ""}\\u{${mark.codePointAt(0).toString(16)}}\`?`);
  if (unquoted !== term && !bare.includes(" ")) return new RegExp(`(?:^|[/'"])${source}(?:$|['"])`, "iu");
  return new RegExp(/.\/[^/]+$/.test(bare) ? `${source}(?![\\w-])` : source, "iu");
}

function rowsMatching(table, wanted) {
  const found = new Uint8Array(table.rows.length);
  table.columns.forEach((column) => column.find(wanted, found));
  if (table === cases) {
    const inProblem = rowsMatching(problems, wanted);
    for (let row = 0; row < found.length; row++) found[row] ||= problemsOfCase(row).some((problem) => inProblem[problem]);
  }
  return found;
}

function filterTest({ name, texts, cells }, values) {
  const hasItem = (text) => values.some((value) => (value === "*" ? text !== "" : text.split(" ").includes(value)));
  const isWanted = texts.map(LIST_COLUMNS.includes(name) ? hasItem : (text) => values.includes(text));
  return (row) => isWanted[cells[row]];
}

/** Lists of the rows that agree in these columns, in the order of their first rows. */
function gather(table, rows, names) {
  const [columns, lists] = [names.map((name) => table.column(name)), new Map()];
  for (const row of rows) {
    const key = columns.reduce((sofar, column) => `${sofar} ${column.cells[row]}`, "");
    (lists.get(key) ?? lists.set(key, []).get(key)).push(row);
  }
  return [...lists.values()];
}

/** `cents` leaves out the disks that are unpriced. */
function sumOf(rows) {
  const sum = { first: rows[0], disks: rows.length, gb: 0, cents: 0, unpriced: 0 };
  for (const row of rows) {
    const usd = disks.text(row, "usd_month");
    sum.gb += Number(disks.text(row, "gb"));
    sum.cents += Math.round(Number(usd) * 100);
    sum.unpriced += usd === "";
  }
  return sum;
}

class View {
  constructor(fragment, firstTable) {
    this.parameters = new URLSearchParams(fragment.replace(/^#/, ""));
    this.name = TABLES.has(this.parameters.get("table")) ? this.parameters.get("table") : firstTable;
    this.table = TABLES.get(this.name);
    this.search = this.parameters.get("q") ?? "";
    this.sort = this.parameters.get("sort");
    this.isDescending = this.parameters.get("order") === "descending";
    this.page = Math.max(1, Number.parseInt(this.parameters.get("page"), 10) || 1);
    const filtered = [...this.table.columns.keys()].filter((column) => this.parameters.has(column));
    this.filters = new Map(filtered.map((column) => [column, this.parameters.getAll(column)]));
    const by = this.parameters.getAll("by").filter((column) => disks.columns.has(column));
    this.by = by.length ? by : ["project"];
  }

  /** The address of this view on its first page, with some parameters replaced or, if null, removed. */
  with(changes) {
    const parameters = new URLSearchParams(this.parameters);
    for (const [name, value] of Object.entries({ table: this.name, page: null, ...changes })) {
      if (value === null) parameters.delete(name);
      else parameters.set(name, value);
    }
    return `#${parameters}`;
  }

  /** The address of those of its rows that agree with one of them in these columns. */
  narrowed(row, columns, changes) {
    return this.with({ ...Object.fromEntries(columns.map((column) => [column, this.table.text(row, column)])), ...changes });
  }

  rows() {
    const { table } = this;
    let { rows } = table;
    for (const [column, values] of this.filters) rows = rows.filter(filterTest(table.column(column), values));
    for (const term of this.search.match(/["“][^"”]*["”]|\S+/g) ?? []) {
      const found = rowsMatching(table, pattern(term));
      rows = rows.filter((row) => found[row]);
    }
    const column = table.column(this.sort);
    return column ? this.#sorted(rows, (row) => column.rank(row)) : rows;
  }

  #sorted(items, keyOf) {
    const sign = this.isDescending ? -1 : 1;
    return items.toSorted((one, other) => sign * (keyOf(one) - keyOf(other)));
  }

  /** What each line of the screen stands for: a row, the list of a group's rows that fail alike, or a sum. */
  lines(rows) {
    if (this.name === "costs") return this.#sums(rows);
    if (!ALIKE[this.name] || this.filters.has("group")) return rows;
    const group = this.table.column("group");
    const lists = gather(this.table, rows.filter((row) => group.text(row)), ALIKE[this.name]);
    const byFirst = new Map(lists.map((list) => [list[0], list.length > 1 ? list : list[0]]));
    return rows.filter((row) => !group.text(row) || byFirst.has(row)).map((row) => byFirst.get(row) ?? row);
  }

  #sums(rows) {
    const sums = gather(disks, rows, this.by).map(sumOf);
    if (SUMS.includes(this.sort)) return this.#sorted(sums, (sum) => sum[this.sort]);
    return this.by.includes(this.sort) ? sums : sums.sort((one, other) => other.cents - one.cents || other.gb - one.gb);
  }
}
