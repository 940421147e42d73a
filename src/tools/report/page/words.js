// What a cell says on the screen. The tables draw these words and the search reads them, so the two cannot differ.

const WORDS = {
  critical: "Critical",
  high: "High",
  low: "Low",
  error: "Error",
  finding: "A person must fix",
  drift: "Steward would fix",
  unknown: "Unknown",
  note: "Note",
  compliant: "Compliant",
  left_alone: "Left alone",
  unreadable: "Could not be read",
  "billing-disabled": "Billing is off",
  "no-result": "No result",
  outdated: "Result too old",
  "partly-read": "Partly read",
  read: "Read",
  "api-disabled": "An API is off",
  "named-only": "Keys or zones only",
  fresh: "Fresh",
  stale: "Stale",
  new: "None due yet",
  exempt: "Exempt",
  unchecked: "Not checked",
};
const POLICIES = { labels: "Labels", snapshots: "Snapshots", dns: "DNS", cmek: "CMEK", checks: "Checks" };
const SEVERITIES = ["critical", "high", "low", ""];
const LABEL = "labels.";

const grouped = new Intl.NumberFormat("en").format;
const exactDollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" }).format;
/** An estimate of a hundred dollars or more has no cents. */
const roundDollars = (amount) => (amount < 100 ? exactDollars(amount) : `$${grouped(Math.round(amount))}`);
const plural = (number, noun) => `${noun}${Number(number) === 1 ? "" : "s"}`;
const counted = (number, noun) => `${grouped(number)} ${plural(number, noun)}`;
const sentence = (text) => text.replace(/^(?=[a-z]+ )./, (first) => first.toUpperCase());
const leaf = (name) => name.slice(name.lastIndexOf("/") + 1);
const span = (hours) => (hours < 72 ? counted(hours, "hour") : counted(Math.floor(hours / 24), "day"));

const word = (text) => WORDS[text] ?? text;
const listed = (text) => text.replaceAll(" ", ", ");
const oneOf = (words) => (text) => (Object.hasOwn(words, text) ? words[text] : "");
const unlessEmpty = (say) => (text) => text && say(text);

/** By a column's name. Any other column says its text. */
const WORDINGS = {
  severity: word,
  kind: word,
  verdict: word,
  coverage: word,
  group: unlessEmpty((name) => `in the ${name.includes("/nodePools/") ? "node pool" : "group"} ${leaf(name)}`),
  gb: (gb) => `${grouped(gb)} GB`,
  usd_month: (usd) => (usd ? exactDollars(usd) : "unpriced"),
  vms: (vms) => (vms ? `on ${listed(vms)}` : "detached"),
  detached_days: unlessEmpty((days) => `for ${counted(days, "day")}`),
  lacks_labels: unlessEmpty((keys) => `lacks ${listed(keys)}`),
  backup: word,
  last_backup: unlessEmpty((time) => `last backup ${time.slice(0, 10)}`),
  backup_plan: unlessEmpty((plan) => `plan ${leaf(plan)}`),
  last_snapshot: oneOf({ "": "no snapshot", unknown: "snapshots unknown" }),
  snapshot_age_hours: unlessEmpty((hours) => `snapshot ${span(hours)} old`),
  schedules: unlessEmpty((names) => `schedule ${listed(names)}`),
  unscheduled: oneOf({ true: "no schedule" }),
  key: leaf,
  key_version: unlessEmpty((version) => `v${version}`),
  key_outdated: oneOf({ true: "old version", unknown: "unknown if current" }),
  maker: (maker) => (maker === "unread" ? "could not be read" : maker),
  exempt_from: unlessEmpty((policies) => `exempt from ${listed(policies)}:`),
  critical: grouped,
  age_hours: unlessEmpty((hours) => `${span(hours)} ago`),
};
for (const policy of Object.keys(POLICIES)) {
  WORDINGS[`${policy}:share`] = unlessEmpty((share) => (share === "unknown" ? share : `${share}%`));
  WORDINGS[`${policy}:compliant`] = grouped;
  WORDINGS[`${policy}:judged`] = (judged) => `of ${grouped(judged)}`;
}

function wording(column) {
  return column.startsWith(LABEL) ? unlessEmpty((value) => `${column.slice(LABEL.length)}=${value}`) : WORDINGS[column];
}
