// How each table looks. A cell's text only ever goes into the document as text.

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

const address = (parameters) => `#${new URLSearchParams(parameters)}`;
const small = (...children) => (children.some(Boolean) ? element("small", {}, ...children) : "");
const tag = (text, tone) => text && element("span", { className: `tag ${tone}` }, text);
const link = (href, ...children) => element("a", { href }, ...children);
const number = (text) => element("b", { className: "number" }, text);
const spaced = (...texts) => texts.filter(Boolean).join(" ");
/** Remedies mark commands and settings with backticks. */
const remedy = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));

/** A link to the rows that it counts or, with the unit `gb` or `usd`, whose sizes or costs it sums. */
function figure(href, unit, ...children) {
  const made = element("a", { href, className: "figure" }, ...children);
  made.dataset.unit = unit;
  return made;
}

/** One line of the screen, as a column draws it. */
class Line {
  constructor(view, line) {
    this.view = view;
    this.members = Array.isArray(line) ? line : undefined;
    this.sum = view.name === "costs" ? line : undefined;
    this.row = this.sum?.first ?? this.members?.[0] ?? line;
  }

  text(column) {
    return this.view.table.text(this.row, column);
  }

  said(column) {
    return this.view.table.said(this.row, column);
  }

  tag(column, tone = this.text(column)) {
    return tag(this.said(column), tone);
  }

  /** A group's members have messages of their own, and the line shows the first one's. */
  get example() {
    return this.members ? `${leaf(this.text("resource"))}: ` : "";
  }
}

function resource(line) {
  const { view, members, row } = line;
  if (members) {
    const names = members.slice(0, 2).map((member) => leaf(view.table.text(member, "resource")));
    const href = view.narrowed(row, ALIKE[view.name]);
    return [figure(href, "rows", number(grouped(members.length)), ` ${line.said("group")}`), small(names.join(", "), members.length > 2 ? ", …" : "")];
  }
  const name = line.text("resource");
  const place = name.split("/").slice(2, -1).join("/");
  const group = view.table.column("group") ? line.said("group") : "";
  return name ? [link(address({ table: view.name, resource: name }), leaf(name)), small(place), small(group)] : [];
}

function problemsAndRemedies(line) {
  const draw = (row) => element("p", {}, line.example, sentence(problems.text(row, "message")), small(...remedy(problems.text(row, "remedy"))));
  const reason = line.text("reason");
  return [reason && element("p", {}, sentence(reason)), ...problemsOfCase(line.row).map(draw)];
}

/** Its link shows the disk's problems. */
function diskSeverity(line) {
  const href = address({ table: "problems", resource: line.text("resource") });
  return [line.text("severity") && link(href, line.tag("severity"))];
}

function backups(line) {
  const details = ["last_backup", "snapshot_age_hours", "last_snapshot", "schedules", "backup_plan"];
  return [line.tag("backup"), " ", line.tag("unscheduled", "drift"), ...details.map((column) => small(line.said(column)))];
}

function key(line) {
  const name = element("span", { title: line.text("key") }, spaced(line.said("key"), line.said("key_version")));
  return [name, " ", line.tag("key_outdated", line.text("key_outdated") === "true" ? "drift" : "unknown")];
}

/** All in one cell, so that no number of labels makes the table wider. */
function labels(line) {
  const present = labelColumns.map((column) => small(line.said(column)));
  return [line.tag("lacks_labels", "drift"), element("div", { className: "labels" }, ...present)];
}

function shareOfPolicy(policy) {
  const draw = (line) => {
    const counts = (column, verdicts) => {
      const filters = [["table", "cases"], ["project", line.text("project")], ["policy", policy], ...verdicts.map((it) => ["verdict", it])];
      return figure(address(filters), "rows", number(grouped(line.text(`${policy}:${column}`))));
    };
    const isJudged = line.text(`${policy}:judged`) !== "0";
    return [line.said(`${policy}:share`), isJudged ? small(counts("compliant", ["compliant"]), " of ", counts("judged", JUDGED)) : ""];
  };
  return { title: POLICIES[policy], column: `${policy}:share`, isAmount: true, draw };
}

function criticalOfProject(line) {
  const href = address({ table: "problems", project: line.text("project"), severity: "critical" });
  const isUnknown = line.text("unread") === "true" && line.text("critical") === "0";
  return [isUnknown ? "unknown" : figure(href, "rows", number(line.said("critical")))];
}

const titleOf = (column) => (column.startsWith(LABEL) ? column.slice(LABEL.length) : sentence(`${column} `).trim());
const valueOf = (row, column) => (column.startsWith(LABEL) ? disks.text(row, column) : disks.said(row, column)) || "(none)";
const disksOfSum = (view, sum, changes) => view.narrowed(sum.first, view.by, { table: "disks", by: null, sort: null, order: null, ...changes });

/** Disks that are all unpriced do not cost nothing. */
const costOf = (sum, format) => (sum.disks && sum.unpriced === sum.disks ? "unpriced" : format(sum.cents / 100));

function costColumns(view) {
  const amount = (title, column, unit, text, changes) => {
    const draw = ({ sum }) => [figure(disksOfSum(view, sum, changes), unit, number(text(sum)))];
    return { title, column, isAmount: true, draw };
  };
  return [
    ...view.by.map((column) => ({ title: titleOf(column), column, draw: ({ row }) => [valueOf(row, column)] })),
    amount("Estimate a month", "cents", "usd", (sum) => costOf(sum, exactDollars)),
    amount("Disks", "disks", "rows", (sum) => grouped(sum.disks)),
    amount("GB", "gb", "gb", (sum) => grouped(sum.gb)),
    amount("Unpriced disks", "unpriced", "rows", (sum) => grouped(sum.unpriced), { usd_month: "" }),
  ];
}

const SEVERITY = { title: "Severity", column: "severity", width: "6em", draw: (line) => [line.tag("severity")] };
const RESOURCE = { title: "Resource", column: "resource", width: "15%", draw: resource };
const PROJECT = { title: "Project", column: "project", width: "10%" };
const DISK_SWITCHES = [
  { title: "No backup", column: "no_backup", value: "true" },
  { title: "No schedule", column: "unscheduled", value: "true" },
  { title: "Old key version", column: "key_outdated", value: "true" },
  { title: "Missing a label", column: "lacks_labels", value: "*" },
  { title: "Detached", column: "vms", value: "" },
];

/** A column is sorted by `column`, and shows what that says unless it has `draw`. */
const LAYOUTS = {
  problems: {
    noun: "problem",
    menus: ["severity", "kind", "policy", "code", "project"],
    columns: () => [
      SEVERITY,
      { title: "Problem", column: "message", isWide: true, draw: (line) => [line.example, sentence(line.text("message")), small(line.text("code"))] },
      RESOURCE,
      PROJECT,
      { title: "Policy", column: "policy", width: "8%", draw: (line) => [line.text("policy"), small(line.text("rule"))] },
      { title: "Kind", column: "kind", width: "12.5em", draw: (line) => [line.tag("kind")] },
      { title: "Remedy", column: "remedy", width: "30%", isWide: true, draw: (line) => remedy(line.text("remedy")) },
    ],
  },
  cases: {
    noun: "case",
    menus: ["severity", "verdict", "policy", "project"],
    columns: () => [
      SEVERITY,
      { title: "Verdict", column: "verdict", width: "12.5em", draw: (line) => [line.tag("verdict")] },
      RESOURCE,
      PROJECT,
      { title: "Policy", column: "policy", width: "8%" },
      { title: "Why, and what to do", isWide: true, draw: problemsAndRemedies },
    ],
  },
  disks: {
    noun: "disk",
    menus: ["project", "type", "backup", "maker"],
    switches: DISK_SWITCHES,
    columns: () => [
      { ...SEVERITY, draw: diskSeverity },
      { ...RESOURCE, title: "Disk", draw: (line) => [...resource(line), small(spaced(line.said("exempt_from"), line.text("exempt_reason")))] },
      { ...PROJECT, width: "9%" },
      { title: "Backup", column: "backup", width: "15%", draw: backups },
      { title: "Key", column: "key", draw: key },
      { title: "Size", column: "gb", width: "8%", isAmount: true, draw: (line) => [number(line.said("gb")), small(line.text("type"))] },
      { title: "A month", column: "usd_month", width: "7.5em", isAmount: true },
      { title: "Use", column: "detached_days", draw: (line) => [spaced(line.said("vms"), line.said("detached_days"))] },
      { title: "Maker", column: "maker", width: "12%", draw: (line) => [line.said("maker"), small(line.text("creator"))] },
      { title: "Labels", column: "lacks_labels", width: "13%", draw: labels },
    ],
  },
  costs: {
    noun: "disk",
    menus: ["project", "type"],
    switches: DISK_SWITCHES,
    sumsBy: ["project", "type", "creator", ...labelColumns],
    columns: costColumns,
  },
  projects: {
    noun: "project",
    menus: ["coverage", "project"],
    columns: () => [
      { ...PROJECT, width: "16%", draw: (line) => [link(address({ table: "problems", project: line.text("project") }), line.text("project"))] },
      { title: "Critical problems", column: "critical", isAmount: true, draw: criticalOfProject },
      ...policiesInUse.map(shareOfPolicy),
      { title: "Read", column: "coverage", width: "26%", isWide: true, draw: (line) => [line.tag("coverage"), small(line.text("why"))] },
      { title: "Swept", column: "age_hours", width: "12em", draw: (line) => [line.said("age_hours"), small(line.text("swept"))] },
    ],
  },
};
