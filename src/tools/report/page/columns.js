// How each table looks. A cell's text only ever goes into the document as text.

const WORDS = {
  error: "Error",
  finding: "A person must fix",
  drift: "Steward would fix",
  unknown: "Unknown",
  note: "Note",
  compliant: "Compliant",
  left_alone: "Left alone",
  unreadable: "Could not be read",
  "no-result": "No result",
  "partly-read": "Partly read",
  read: "Read",
  "api-disabled": "An API is off",
  "named-only": "Keys or zones only",
};
const VERDICTS = ["compliant", "drift", "finding", "unknown", "left_alone"];

const grouped = (number) => Number(number).toLocaleString("en");
const counted = (number, noun) => `${grouped(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;
const sentence = (text) => text.replace(/^(?=[a-z]+ )./, (first) => first.toUpperCase());

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const small = (...children) => element("small", {}, ...children);
const tag = (value) => element("span", { className: `tag ${value}` }, WORDS[value] ?? value);
const link = (parameters, ...children) => element("a", { href: `#${new URLSearchParams(parameters)}` }, ...children);

/** Remedies mark commands and settings with backticks. */
const remedy = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));

/** Its link shows that resource alone. */
function resource(table, name) {
  const path = name.split("/");
  return name ? [link({ table, resource: name }, path.at(-1)), small(path.slice(2, -1).join("/"))] : [];
}

function problemAndRemedy(row) {
  const { message, remedy: text } = problems.object(row);
  return element("p", {}, sentence(message), small(...remedy(text)));
}

function casesOfProject(verdict) {
  const draw = (row) => {
    const number = element("b", { className: "number" }, grouped(row[verdict]));
    const figure = link({ table: "cases", project: row.project, verdict }, number);
    figure.className = "figure";
    figure.dataset.unit = "rows";
    return [figure];
  };
  return { title: WORDS[verdict], column: verdict, isAmount: true, draw };
}

function lastSnapshot({ last_snapshot: taken, snapshot_age_hours: hours }) {
  return hours ? [`${counted(hours, "hour")} old`, small(taken.slice(0, 10))] : [taken || "none"];
}

function keyVersion({ key, key_version: version, key_outdated: isOld }) {
  const name = key.split("/").at(-1) + (version && ` v${version}`);
  return [element("span", { title: key }, name), isOld === "true" ? small("an old version") : ""];
}

/** A column is sorted by `column`, and shows that column's text unless it has `draw`. */
const LAYOUTS = {
  problems: {
    noun: "problem",
    menus: ["kind", "policy", "code", "project"],
    columns: [
      { title: "Problem", column: "message", isWide: true, draw: (row) => [sentence(row.message), small(row.code)] },
      { title: "Resource", column: "resource", draw: (row) => resource("problems", row.resource) },
      { title: "Project", column: "project" },
      { title: "Policy", column: "policy", draw: (row) => [row.policy, small(row.rule)] },
      { title: "Kind", column: "kind", draw: (row) => [tag(row.kind)] },
      { title: "Remedy", column: "remedy", isWide: true, draw: (row) => remedy(row.remedy) },
    ],
  },
  cases: {
    noun: "case",
    menus: ["verdict", "policy", "project"],
    columns: [
      { title: "Problems and remedies", isWide: true, draw: (_, own) => (own.length ? own.map(problemAndRemedy) : ["None"]) },
      { title: "Resource", column: "resource", draw: (row) => resource("cases", row.resource) },
      { title: "Project", column: "project" },
      { title: "Policy", column: "policy" },
      { title: "Verdict", column: "verdict", draw: (row) => [tag(row.verdict)] },
    ],
  },
  disks: {
    noun: "disk",
    menus: ["project", "type", "maker"],
    columns: [
      { title: "Disk", column: "resource", draw: (row) => resource("disks", row.resource) },
      { title: "Project", column: "project" },
      { title: "Type", column: "type" },
      { title: "GB", column: "gb", isAmount: true, draw: (row) => [grouped(row.gb)] },
      ...tables.disks.columns
        .filter((column) => column.startsWith("labels."))
        .map((column) => ({ title: column.replace("labels.", ""), column })),
      { title: "Lacks", column: "lacks_labels" },
      { title: "Schedules", column: "schedules" },
      { title: "Last snapshot", column: "snapshot_age_hours", draw: lastSnapshot },
      { title: "Key", column: "key", draw: keyVersion },
      { title: "Maker", column: "maker", draw: (row) => [row.maker, small(row.creator)] },
      { title: "Exempt", column: "exempt", draw: (row) => (row.exempt_from ? [row.exempt_reason, small(row.exempt_from)] : []) },
    ],
  },
  projects: {
    noun: "project",
    menus: ["coverage"],
    columns: [
      { title: "Project", column: "project", draw: (row) => [link({ table: "problems", project: row.project }, row.project)] },
      { title: "Share", column: "share", isAmount: true, draw: (row) => [row.share && `${row.share}%`] },
      ...VERDICTS.map(casesOfProject),
      { title: "Read", column: "coverage", isWide: true, draw: (row) => [tag(row.coverage), small(row.why)] },
      { title: "Age", column: "age_hours", draw: (row) => (row.swept ? [counted(row.age_hours, "hour"), small(row.swept)] : []) },
    ],
  },
};
