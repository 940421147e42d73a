// The tables, as `packed.rs` wrote them. A row is a number and a cell is a position, so a million rows need no objects.

const compare = new Intl.Collator("en", { numeric: true }).compare;

class Column {
  #distinct;
  #ranks;
  #said;

  constructor(name, texts, cells) {
    Object.assign(this, { name, texts, cells, say: wording(name) });
  }

  text(row) {
    return this.texts[this.cells[row]];
  }

  /** The positions that its cells have, in the order of their texts. */
  get distinct() {
    if (this.#distinct) return this.#distinct;
    const isUsed = new Uint8Array(this.texts.length);
    for (const cell of this.cells) isUsed[cell] = 1;
    const order = this.name === "severity" ? (one, other) => SEVERITIES.indexOf(one) - SEVERITIES.indexOf(other) : compare;
    const used = [...this.texts.keys()].filter((cell) => isUsed[cell]);
    return (this.#distinct = used.sort((one, other) => order(this.texts[one], this.texts[other])));
  }

  /** Collating is slow, so each different text is ranked once. */
  rank(row) {
    if (!this.#ranks) {
      this.#ranks = new Int32Array(this.texts.length);
      this.distinct.forEach((cell, rank) => (this.#ranks[cell] = rank));
    }
    return this.#ranks[this.cells[row]];
  }

  /** Sets `found[row]` for each row whose text, or what it says on the screen, matches. */
  find(pattern, found) {
    this.#said ??= this.say ? this.texts.map((text) => this.say(text)) : [];
    const { texts, cells } = this;
    const matches = new Uint8Array(texts.length);
    for (let at = 0; at < texts.length; at++) matches[at] = pattern.test(texts[at]);
    this.#said.forEach((said, at) => (matches[at] ||= pattern.test(said)));
    if (matches.includes(1)) for (let row = 0; row < cells.length; row++) found[row] |= matches[cells[row]];
  }
}

class Table {
  constructor(columns) {
    this.columns = new Map(columns.map((column) => [column.name, column]));
    /** In the order in which they are shown at first. */
    this.rows = Array.from(columns[0].cells, (_, row) => row);
  }

  column(name) {
    return this.columns.get(name);
  }

  text(row, name) {
    return this.column(name).text(row);
  }

  said(row, name) {
    const column = this.column(name);
    return column.say ? column.say(column.text(row)) : column.text(row);
  }

  /** Adds or replaces a column. */
  derive(name, textOf) {
    const [positions, cells] = [new Map(), new Int32Array(this.rows.length)];
    for (let row = 0; row < cells.length; row++) {
      const text = String(textOf(row));
      cells[row] = positions.get(text) ?? positions.set(text, positions.size).size - 1;
    }
    this.columns.set(name, new Column(name, [...positions.keys()], cells));
  }

  /** By a number for each row, the least first. Equal rows keep their order. */
  orderBy(keyOf) {
    const keys = Float64Array.from(this.rows, (_, row) => keyOf(row));
    this.rows.sort((one, other) => keys[one] - keys[other]);
  }
}

async function inflate(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  const reader = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Response(reader).arrayBuffer();
}

async function unpack(packed) {
  const texts = new Map();
  for (const [name, base64] of Object.entries(packed.texts)) {
    texts.set(name, JSON.parse(`[${new TextDecoder().decode(await inflate(base64))}]`));
  }
  const column = async ({ name, steps }) => {
    const cells = new Int32Array(await inflate(steps));
    for (let row = 1; row < cells.length; row++) cells[row] += cells[row - 1];
    return new Column(name, texts.get(name), cells);
  };
  const table = async ([name, columns]) => [name, new Table(await Promise.all(columns.map(column)))];
  return Object.fromEntries(await Promise.all(Object.entries(packed.tables).map(table)));
}

const { problems, cases, disks, projects } = await unpack(JSON.parse(document.getElementById("data").textContent));
