// The cards that are the top of a view. Each names its view in `data-view`.

const LINES_IN_A_CARD = 5;

function meter(part, whole, tone) {
  const filled = element("i", { className: tone });
  filled.style.width = `${(part * 100) / whole}%`;
  return element("span", { className: "bar", ariaHidden: "true" }, part ? filled : "");
}

function worstProblems(view) {
  const lists = gather(problems, view.rows(), ["severity", "code"]);
  lists.sort((one, other) => severityRank(problems, one[0]) - severityRank(problems, other[0]) || other.length - one.length);
  return lists.slice(0, LINES_IN_A_CARD).map((rows) => {
    const line = new Line(view, rows[0]);
    const name = element("span", {}, line.text("code"), " ", small(line.text("policy")));
    return figure(view.narrowed(rows[0], ["severity", "code"]), "rows", line.tag("severity"), name, number(grouped(rows.length)));
  });
}

function dearestSums(view) {
  const sums = view.lines(view.rows()).slice(0, LINES_IN_A_CARD);
  return sums.map((sum) => {
    const name = view.by.map((column) => valueOf(sum.first, column)).join(" · ");
    const unpriced = sum.unpriced && sum.unpriced < sum.disks ? small(`(${grouped(sum.unpriced)} unpriced)`) : "";
    const parts = [element("span", {}, name, " ", unpriced), meter(sum.cents, sums[0].cents, "keyed"), number(costOf(sum, roundDollars))];
    return figure(disksOfSum(view, sum), "usd", ...parts);
  });
}

function dearestDetached(view) {
  return view.rows().slice(0, LINES_IN_A_CARD).map((row) => {
    const line = new Line(view, row);
    const creator = line.text("creator") || `creator ${line.text("maker") === "unread" ? line.said("maker") : "unknown"}`;
    const age = line.text("detached_days") ? counted(line.text("detached_days"), "day") : "age unknown";
    const name = element("span", {}, leaf(line.text("resource")), " ", small(`${line.text("project")} · ${age} · ${creator}`));
    return figure(view.narrowed(row, ["resource"]), "usd", name, number(costOf(sumOf([row]), roundDollars)));
  });
}

for (const card of document.querySelectorAll("[data-view]")) {
  const view = new View(card.dataset.view);
  const lines = { problems: worstProblems, costs: dearestSums, disks: dearestDetached }[view.name](view);
  card.replaceChildren(...(lines.length ? lines : [element("p", { className: "quiet" }, card.dataset.empty)]));
}
