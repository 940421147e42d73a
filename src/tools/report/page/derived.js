// What one table knows from another: a case's problems, a disk's worst severity, and a project's counts.

const NONE = -1;
const VERDICTS = ["finding", "drift", "unknown", "compliant", "left_alone"];
const JUDGED = VERDICTS.filter((verdict) => verdict !== "left_alone");
const labelColumns = [...disks.columns.keys()].filter((name) => name.startsWith(LABEL));
const policiesInUse = Object.keys(POLICIES).filter((policy) => cases.column("policy").texts.includes(policy));

/** Columns of one name share their texts, so equal positions mean equal texts in any table. */
const resourceOf = (table, row) => table.column("resource").cells[row];
const resourceCount = cases.column("resource").texts.length;
const policyCount = cases.column("policy").texts.length;
const caseOf = (table, row) => resourceOf(table, row) * policyCount + table.column("policy").cells[row];

// Each case's problems are a linked list. The problems come worst first, and so does each list.
const firstOfCase = new Int32Array(resourceCount * policyCount).fill(NONE);
const nextOfCase = new Int32Array(problems.rows.length);
const firstOfResource = new Int32Array(resourceCount).fill(NONE);
for (let row = problems.rows.length - 1; row >= 0; row--) {
  const key = caseOf(problems, row);
  nextOfCase[row] = firstOfCase[key];
  firstOfCase[key] = firstOfResource[resourceOf(problems, row)] = row;
}

function problemsOfCase(row) {
  const own = [];
  for (let next = firstOfCase[caseOf(cases, row)]; next !== NONE; next = nextOfCase[next]) own.push(next);
  return own;
}

const ofProblem = (row, column) => (row === NONE ? "" : problems.text(row, column));
const severityRank = (table, row) => SEVERITIES.indexOf(table.text(row, "severity"));

function deriveCases() {
  const worst = (row) => firstOfCase[caseOf(cases, row)];
  const fault = (problem) => `${problems.text(problem, "rule")}:${problems.text(problem, "code")}`;
  cases.derive("severity", (row) => ofProblem(worst(row), "severity"));
  cases.derive("group", (row) => ofProblem(worst(row), "group"));
  cases.derive("faults", (row) => cases.text(row, "group") && problemsOfCase(row).map(fault).join(" "));
  cases.orderBy((row) => severityRank(cases, row) * VERDICTS.length + VERDICTS.indexOf(cases.text(row, "verdict")));
}

/** Its newest backup is too old, or none is on record although its snapshots could be listed. */
function hasNoBackup(row) {
  const hasNone = ["last_snapshot", "last_backup"].every((column) => !disks.text(row, column));
  const state = disks.text(row, "backup");
  return state === "stale" || (hasNone && state !== "unknown");
}

function deriveDisks() {
  disks.derive("severity", (row) => ofProblem(firstOfResource[resourceOf(disks, row)], "severity"));
  disks.derive("no_backup", hasNoBackup);
  disks.derive("maker", (row) => (disks.text(row, "maker_unread") === "true" ? "unread" : disks.text(row, "maker")));
  disks.orderBy((row) => -Number(disks.text(row, "usd_month")));
  disks.orderBy((row) => severityRank(disks, row));
}

function deriveProjects() {
  /** How many rows each project has of those that `isCounted`, by its row in the table of projects. */
  const count = (table, isCounted) => {
    const { texts, cells } = table.column("project");
    const counts = new Int32Array(texts.length);
    for (let row = 0; row < cells.length; row++) counts[cells[row]] += isCounted(row);
    return (row) => counts[projects.column("project").cells[row]];
  };
  const isUnread = (row) => projects.text(row, "unread") === "true";
  const [policyOf, verdictOf, severityOf] = [cases.column("policy"), cases.column("verdict"), problems.column("severity")];
  for (const policy of policiesInUse) {
    const having = (verdicts) => count(cases, (row) => policyOf.text(row) === policy && verdicts.includes(verdictOf.text(row)));
    const [compliant, unknown, judged] = [["compliant"], ["unknown"], JUDGED].map(having);
    const share = (row) => (unknown(row) === judged(row) ? "unknown" : Math.floor((compliant(row) * 100) / judged(row)));
    projects.derive(`${policy}:compliant`, compliant);
    projects.derive(`${policy}:judged`, judged);
    projects.derive(`${policy}:share`, (row) => (isUnread(row) ? "unknown" : judged(row) ? share(row) : ""));
  }
  const [critical, high] = ["critical", "high"].map((severity) => count(problems, (row) => severityOf.text(row) === severity));
  projects.derive("critical", critical);
  projects.orderBy((row) => (isUnread(row) ? 0 : 1 / (1 + high(row))));
  projects.orderBy((row) => (isUnread(row) ? 0 : 1 / (1 + critical(row))));
}

deriveCases();
deriveDisks();
deriveProjects();
