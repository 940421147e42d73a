// Which rows are shown. A view is the address's fragment and nothing else, so a link, a reload and Back all restore it.
"use strict";

const { texts, tables } = JSON.parse(document.getElementById("data").textContent);
const compare = new Intl.Collator("en", { numeric: true }).compare;
/** Their cells are items joined by spaces. A filter on one asks for an item or, with `*`, for any. */
const LIST_COLUMNS = ["lacks_labels", "vms", "schedules", "exempt_from"];

/** A row is its number, and a cell is a position in `texts`, so that half a million rows need no objects. */
class Table {
  constructor(name) {
    Object.assign(this, { name }, tables[name]);
    this.length = this.cells.length / this.columns.length;
  }

  cell(row, column) {
    return this.cells[row * this.columns.length + this.columns.indexOf(column)];
  }

  text(row, column) {
    return texts[this.cell(row, column)];
  }

  object(row) {
    return Object.fromEntries(this.columns.map((column) => [column, this.text(row, column)]));
  }

  rows() {
    return Array.from({ length: this.length }, (_, row) => row);
  }

  /** The different cells of a column, in the order of their texts. */
  distinct(column) {
    const cells = new Set(this.rows().map((row) => this.cell(row, column)));
    return [...cells].sort((one, other) => compare(texts[one], texts[other]));
  }

  hasCell(row, isWanted) {
    const width = this.columns.length;
    return this.cells.slice(row * width, (row + 1) * width).some(isWanted);
  }
}

const TABLES = new Map(Object.keys(tables).map((name) => [name, new Table(name)]));
const problems = TABLES.get("problems");

const caseOf = (table, row) => `${table.cell(row, "resource")} ${table.cell(row, "policy")}`;
const problemsByCase = new Map();
for (const row of problems.rows()) {
  const key = caseOf(problems, row);
  problemsByCase.set(key, [...(problemsByCase.get(key) ?? []), row]);
}
const problemsOf = (table, row) => (table.name === "cases" && problemsByCase.get(caseOf(table, row))) || [];

/** Applies `test` to a cell's text once, however many rows have that cell. */
function cellTest(test) {
  const known = new Map();
  return (cell) => known.get(cell) ?? known.set(cell, test(texts[cell])).get(cell);
}

/** A word in quotes, or with a slash in it, is a whole name or the end of one. Any other word may be part of a text. */
function wordTest(word) {
  const bare = word.replace(/^["'“”]|["'“”]$/g, "").replace(/^.*?(?=projects\/)/, "");
  if (bare === word && !/.\/[^/]+$/.test(word)) return cellTest((text) => text.toLowerCase().includes(word));
  return cellTest((text) => `/${text.toLowerCase()}`.endsWith(`/${bare}`));
}

function filterTest(column, values) {
  if (!LIST_COLUMNS.includes(column)) return cellTest((text) => values.includes(text));
  return cellTest((text) => values.some((value) => (value === "*" ? text !== "" : text.split(" ").includes(value))));
}

class View {
  constructor(fragment, firstTable) {
    this.parameters = new URLSearchParams(fragment.replace(/^#/, ""));
    this.table = TABLES.get(this.parameters.get("table")) ?? TABLES.get(firstTable);
    this.search = this.parameters.get("q") ?? "";
    this.sort = this.table.columns.find((column) => column === this.parameters.get("sort"));
    this.isDescending = this.parameters.get("order") === "descending";
    this.page = Math.max(1, Number.parseInt(this.parameters.get("page"), 10) || 1);
    const filtered = this.table.columns.filter((column) => this.parameters.has(column));
    this.filters = new Map(filtered.map((column) => [column, this.parameters.getAll(column)]));
  }

  /** The address of this view on its first page, with some parameters replaced or, if null, removed. */
  with(changes) {
    const parameters = new URLSearchParams(this.parameters);
    for (const [name, value] of Object.entries({ table: this.table.name, page: null, ...changes })) {
      if (value === null) parameters.delete(name);
      else parameters.set(name, value);
    }
    return `#${parameters}`;
  }

  rows() {
    const { table } = this;
    let rows = table.rows();
    for (const [column, values] of this.filters) {
      const isWanted = filterTest(column, values);
      rows = rows.filter((row) => isWanted(table.cell(row, column)));
    }
    for (const isWanted of this.search.toLowerCase().split(/\s+/).filter(Boolean).map(wordTest)) {
      const isInProblem = (row) => problemsOf(table, row).some((problem) => problems.hasCell(problem, isWanted));
      rows = rows.filter((row) => table.hasCell(row, isWanted) || isInProblem(row));
    }
    return this.sort ? this.sorted(rows) : rows;
  }

  /** Collating is slow, so each different text is ranked once. */
  sorted(rows) {
    const ranks = new Map(this.table.distinct(this.sort).map((cell, rank) => [cell, rank]));
    const rank = (row) => ranks.get(this.table.cell(row, this.sort)) * (this.isDescending ? -1 : 1);
    return rows.sort((one, other) => rank(one) - rank(other));
  }
}
