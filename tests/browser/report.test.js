// The report's page, in Chromium. `.ci/steps/50-report.sh` runs this where only loopback exists.
import assert from "node:assert/strict";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { banner, beside, card, column, loaded, names, open, POLICY, report, Site, status, tab, WORLD } from "./support.js";

/** Follows a figure, turns every page, and counts or sums the rows that are really in the document. */
function shownBy(link) {
  const { unit } = link.dataset;
  link.click();
  const amount = (cell) => Number(cell.textContent.replace(/[^\d.]/g, ""));
  const of = {
    rows: (row) => (row.querySelector('[data-title="Resource"] .number') ? amount(row.querySelector(".number")) : 1),
    gb: (row) => amount(row.querySelector('[data-title="Size"] .number')),
    usd: (row) => amount(row.querySelector('[data-title="A month"]')),
  };
  let total = 0;
  for (const next = document.getElementById("next"); ; next.click()) {
    for (const row of document.querySelectorAll("#rows tbody tr")) total += of[unit](row);
    if (next.ariaDisabled === "true") return total;
  }
}

const fitsItsWindow = (page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);

const MANY = WORLD.replace("projects:\n", "projects:\n  - {id: team, count: 120, vms: [{name: web, count: 2}]}\n");
const small = report(WORLD, ["--group-by", "project,team"]);
const many = report(MANY);
const closed = report(WORLD.replace(/- id: (net-hub|kms-hub|research)/g, "$&\n    denied: true") + "  - {id: unpaid, billing_disabled: true}\n");
const labelsOnly = report(WORLD, [], "{version: 1, id: a, scope: {projects: [shop]}, labels: [{name: a, keys: [team, 'cost-*']}]}");

for (const [world, address] of Object.entries({ small, many, closed, labelsOnly })) {
  test(`each figure equals its rows: ${world}`, async () => {
    const page = await open(address);
    const inSummary = await page.locator("a.figure:not(#rows a)").all();
    assert.ok(inSummary.length > 12);
    const check = async (figure) => {
      const [said, words] = [await figure.locator(".number").textContent(), await figure.textContent()];
      const shown = await figure.evaluate(shownBy);
      const isRounded = /^\$[\d,]+$/.test(said);
      assert.ok(Math.abs(shown - Number(said.replace(/[^\d.]/g, ""))) <= (isRounded ? 0.5 : 0.001), `${words}: ${shown}`);
    };
    for (const figure of inSummary) await check(figure);
    for (const table of ["problems", "cases", "costs", "projects"]) {
      const show = () => page.goto(`${address}#table=${table}`);
      await show();
      for (const figure of (await page.locator("#rows a.figure").all()).slice(0, 12)) await check(figure).then(show);
    }
  });
}

test("it leads with one figure for each policy, and no figure blends them", async () => {
  const page = await open(small);
  assert.deepEqual(await page.locator(".policies h2").allTextContents(), ["Labels", "Snapshots", "DNS", "CMEK"]);
  const shares = (await page.locator("body").innerText()).match(/\d+%/g);
  assert.deepEqual([shares.length, shares], [4, await page.locator(".policies strong").allTextContents()]);
});

test("every table leads with the worst", async () => {
  const page = await open(small);
  for (const table of ["Problems", "Cases", "Disks"]) {
    await tab(page, table);
    const ranks = (await column(page, "Severity")).map((severity) => ["Critical", "High", "Low", ""].indexOf(severity));
    assert.deepEqual([ranks[0], ranks], [0, ranks.toSorted()], table);
  }
  await tab(page, "Projects");
  const critical = (await column(page, "Critical problems")).map(Number);
  assert.deepEqual(critical, critical.toSorted((one, other) => other - one));
  assert.ok(critical[0] > 0);
});

test("a group's members that fail alike are one row, below a large disk with no backup", async () => {
  const world = "projects: [{id: shop, groups: [{name: api, size: 6}], disks: [{name: vault, size_gb: 5000, age_hours: 99}]}]";
  const checks = [1, 2, 3].map((n) => ({ name: `c${n}`, kind: "instance", assert: "false", message: `fault ${n}`, remedy: "fix it" }));
  const snapshots = [{ name: "daily", when: 'name == "vault"', schedule: { daily: "03:00" }, retain_days: 7 }];
  const policy = JSON.stringify({ version: 1, id: "a", scope: { projects: ["shop"] }, checks, snapshots });
  const page = await open(`${report(world, [], policy)}#kind=finding`);
  assert.equal(await status(page), "19 problems in 4 rows");
  const resources = (await column(page, "Resource")).map((text) => text.replace(/ (zones|api-).*/, ""));
  assert.deepEqual(resources, ["vault", ...Array(3).fill("6 in the group api")]);
  await page.click("text=in the group api");
  assert.deepEqual([await status(page), new Set(await names(page)).size], ["6 problems", 6]);
  await page.click('[aria-label="Checks"] >> text=A person must fix');
  assert.equal(await status(page), "6 cases in 1 row");
});

test("the problems that a person must fix are those of the cases that the figures count", async () => {
  const page = await open(small);
  await page.click('[aria-label="Labels"] >> text=A person must fix');
  const counted = await names(page);
  await page.goto(`${small}#table=problems&policy=labels`);
  await page.selectOption("[name=kind]", "A person must fix");
  assert.deepEqual([counted.length > 0, await names(page)], [true, counted]);
});

test("which project's unlabelled disks cost most is one view, in dollars that are called estimates", async () => {
  const page = await open(small);
  assert.match(await page.locator(".key").innerText(), /estimates, at list prices of \d{4}-\d\d-\d\d/);
  await page.click('[aria-label="Unlabelled disks"] >> text=all projects');
  assert.deepEqual(await column(page, "Project"), ["research", "payments", "shop"]);
  // 2,000 GB of SSD and 60 balanced; 1,500 balanced; 360 balanced and 1,000 standard.
  assert.deepEqual(await column(page, "Estimate a month"), ["$346.00", "$150.00", "$76.00"]);
  assert.deepEqual(await column(page, "Unpriced disks"), ["1", "0", "0"]);
  assert.equal(await status(page), "24 disks, 5,420 GB, an estimated $572.00 a month, 1 unpriced");
  await page.selectOption("[name=by]", "type");
  assert.deepEqual([(await column(page, "Type")).at(-1), (await column(page, "Estimate a month")).at(-1)], ["hyperdisk-balanced", "unpriced"]);
});

test("detached disks have their cost, their age and their creator", async () => {
  const page = await open(small);
  assert.match(await card(page, "Detached disks"), /3 disks, an estimated \$380 a month, with 1 unpriced genomes research · 208 days · genomics@example.com \$340/);
  await page.goto(`${small}#table=disks&vms=&sort=usd_month&order=descending`);
  const first = await Promise.all(["A month", "Use", "Maker"].map(async (title) => (await column(page, title))[0]));
  assert.deepEqual(first, ["$340.00", "detached for 208 days", "other genomics@example.com"]);
});

test("a disk shows its backup, when that was, and its plan", async () => {
  const world = `projects: [{id: shop, disks: [{name: data, age_hours: 99}], backup_plans: [{name: gold, for_disks: true}],
    backup_associations: [{plan: gold, disk: data, last_backup_hours: 1}]}]`;
  const policy = "{version: 1, id: a, scope: {projects: [shop]}, snapshots: [{name: a, schedule: {daily: '03:00'}, retain_days: 1, accept_existing: true}]}";
  const page = await open(report(world, ["--table", "disks"], policy));
  assert.match((await column(page, "Backup"))[0], /^Fresh last backup \d{4}-\d\d-\d\d no snapshot plan gold$/);
  await page.getByLabel("No backup").check();
  assert.equal(await status(page), "0 disks");
});

test("the disks can be filtered to an old key, no backup and a missing label", async () => {
  const page = await open(`${small}#table=disks&project=payments`);
  for (const [filter, expected] of [["Old key version", "batch ledger"], ["No backup", "batch ledger"], ["Missing a label", "ledger"]]) {
    await page.getByLabel(filter).check();
    assert.equal([...new Set((await names(page)).map((name) => name.split("-")[0]))].sort().join(" "), expected, filter);
    await page.getByLabel(filter).uncheck();
  }
  assert.match(await status(page), /^17 disks/);
});

test("the project filter stays across tabs", async () => {
  const page = await open(small);
  await page.selectOption("[name=project]", "shop");
  for (const table of ["Cases", "Disks", "Costs", "Projects", "Problems"]) {
    await tab(page, table);
    assert.deepEqual([await page.inputValue("[name=project]"), ...new Set(await column(page, "Project"))], ["shop", "shop"], table);
  }
});

test("a report of one target says so", async () => {
  const page = await open(report(WORLD, ["projects/shop"]));
  assert.equal(await page.locator("h1").textContent(), "Steward report on only projects/shop");
  assert.equal(await (await open(small)).locator("h1").textContent(), "Steward report");
});

/** Searches for each word of each row, and returns those that do not find their row. A group's count is no word. */
function unfoundWords() {
  const search = document.getElementById("search");
  const rows = () => [...document.querySelectorAll("#rows tbody tr")].filter((row) => !row.querySelector('[data-title="Resource"] .number'));
  const [wordsOfRows, unfound] = [new Map(), []];
  for (const row of rows()) for (const word of row.innerText.match(/\S+/g)) wordsOfRows.set(word, row.textContent);
  for (const [word, text] of wordsOfRows) {
    search.value = word;
    search.dispatchEvent(new Event("input"));
    if (!rows().some((row) => row.textContent === text)) unfound.push(word);
  }
  return { searched: wordsOfRows.size, unfound };
}

test("the search finds every word that is on the screen", async () => {
  for (const address of [small, closed]) {
    for (const table of ["problems", "cases", "disks", "projects"]) {
      const page = await open(`${address}#table=${table}`);
      const { searched, unfound } = await page.evaluate(unfoundWords);
      assert.deepEqual([searched > 10, unfound], [true, []], table);
    }
  }
  const page = await open(`${small}#table=disks`);
  await page.fill("#search", '"old version"');
  assert.match(await status(page), /^8 disks/);
});

test("the headings stick, and the pager at the foot turns the page and goes back to its top", async () => {
  const page = await open(many);
  await page.locator("#foot").scrollIntoViewIfNeeded();
  assert.equal(Math.round((await page.locator("#rows th").first().boundingBox()).y), 0);
  await page.click('#foot [aria-label="Next page"]');
  assert.match(await status(page), /showing 101–200/);
  assert.ok((await page.locator("#position").boundingBox()).y > 0);
});

test("thirty labels push nothing off the screen", async () => {
  const labels = JSON.stringify(Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`a-rather-long-key-${n}`, "x".repeat(60)])));
  const policy = "{version: 1, id: a, scope: {projects: [shop]}, labels: [{name: a, keys: ['*']}]}";
  const address = report(`projects: [{id: shop, disks: [{name: a, labels: ${labels}}]}]`, ["--table", "disks"], policy);
  const page = await open(address, { viewport: { width: 1024, height: 800 } });
  assert.equal((await column(page, "Labels"))[0].split(" ").length, 30);
  assert.ok(await fitsItsWindow(page));
  assert.ok((await page.locator("#rows tbody tr").boundingBox()).height < 150);
});

test("what was left alone says why", async () => {
  const page = await open(`${small}#table=cases&verdict=left_alone`);
  const reasons = await column(page, "Why, and what to do");
  assert.deepEqual([reasons.includes("Frozen for the audit"), reasons.includes("")], [true, false]);
});

test("an inventory with no snapshots is not judged on backups", async () => {
  const files = ["instances", "disks"].flatMap((kind) => ["--inventory", beside(`../../examples/cost-allocation/${kind}.json`)]);
  const policy = "{version: 1, id: a, scope: {organization: 1}, snapshots: [{name: a, schedule: {daily: '03:00'}, retain_days: 7}]}";
  const page = await open(`${new Site("", policy).report(...files)}#table=disks`);
  assert.match(await page.locator("ul.banner").innerText(), /snapshots/);
  assert.doesNotMatch(await page.locator("main").innerText(), /Stale|backup-stale|in-transit/);
  await page.getByLabel("No backup").check();
  assert.equal(await status(page), "0 disks");
});

test("an inventory's public images are passed over, and its own are judged", async () => {
  const site = new Site("", "{version: 1, id: a, scope: {organization: 1}, labels: [{name: a, keys: [team], from: [project], images: true, required: true}]}");
  const image = (project, id) => ({ id, name: "base", status: "READY", selfLink: `https://www.googleapis.com/compute/v1/projects/${project}/global/images/base` });
  writeFileSync(join(site.folder, "images.json"), JSON.stringify([image("debian-cloud", "1"), image("shop", "2")]));
  const page = await open(site.report("--inventory", "images.json"));
  assert.match(await page.locator("ul.banner").innerText(), /Passed over: 1 public image/);
  assert.deepEqual(await column(page, "Project"), ["shop"]);
});

test("a user's markup stays text", async () => {
  const markup = "</script><img src=x><u>constructor";
  const world = `projects: [{id: payments, disks: [{name: ledger, set: {labels: {team: "${markup}"}}}]}]`;
  const page = await open(report(world, ["--group-by", "team"], POLICY.replace("frozen for the audit", `"${markup}"`)));
  for (const address of ["table=cases", "table=disks", "table=costs&by=labels.team", `table=__proto__&code=${markup}&sort=constructor`]) {
    await page.evaluate((fragment) => (location.hash = fragment), address);
    await page.locator("#tables").getByText(markup).first().waitFor();
    assert.equal(await page.locator("img, u").count(), 0);
  }
});

test("a label's control characters are shown as escapes", async () => {
  const world = String.raw`projects: [{id: payments, disks: [{name: ledger, set: {labels: {team: "\e[2J\u202e"}}}]}]`;
  const text = await (await open(`${report(world)}#table=disks`)).locator("#rows").textContent();
  assert.deepEqual([text.includes("[2J"), text.includes("\x1b"), text.includes("\u202e")], [true, false, false]);
});

test("a view survives a reload, a shared address, Back and Forward", async () => {
  const page = await open(many);
  const seen = async (of) => [await status(of), await names(of), await of.inputValue("#search"), await of.inputValue("[name=policy]")];
  await page.selectOption("[name=policy]", "dns");
  const earlier = await seen(page);
  await page.fill("#search", "web");
  await page.click("th >> text=Project");
  await page.click("th >> text=Project");
  await page.click("#next");
  const view = await seen(page);
  assert.deepEqual([view[0], view[2], view[3]], ["240 problems (showing 101–200)", "web", "dns"]);
  assert.deepEqual(await seen(await open(page.url())), view);
  await page.reload().then(() => loaded(page));
  assert.deepEqual(await seen(page), view);
  for (let step = 0; step < 4; step++) await page.goBack();
  assert.deepEqual(await seen(page), earlier);
  for (let step = 0; step < 4; step++) await page.goForward();
  assert.deepEqual(await seen(page), view);
});

test("one VM can be had alone", async () => {
  const page = await open(`${small}#table=cases&policy=dns`);
  await page.fill("#search", "vm-1");
  assert.equal((await names(page)).length, 4);
  await page.click("text=Only vm-1");
  assert.deepEqual(await names(page), ["vm-1"]);
  const name = "projects/shop/zones/us-central1-a/instances/vm-1";
  for (const search of [name, `https://www.googleapis.com/compute/v1/${name}`, "instances/vm-1"]) {
    await page.fill("#search", search);
    assert.deepEqual(await names(page), ["vm-1"]);
  }
});

test("a problem is put in words", async () => {
  const page = await open(small);
  await page.click("text=DNS conflicts");
  assert.match((await column(page, "Problem"))[0], /^search-1\.shop\.corp\.example\. has records/);
});

test("the banner names what could not be read, and billing that is off as that", async () => {
  const page = await open(`${closed}#table=projects`);
  assert.match(await banner(page), /Billing is off in unpaid\. Reads failed in kms-hub, net-hub, research\./);
  const position = (await column(page, "Project")).indexOf("unpaid");
  assert.match((await column(page, "Read"))[position], /^Billing is off/);
  assert.deepEqual([position < 4, (await column(page, "Labels"))[position]], [true, "unknown"]);
});

test("what rests on a key or a zone that cannot be read is unknown, and not zero", async () => {
  const page = await open(closed);
  assert.match(await card(page, "DNS"), /^DNS Unknown .*DNS conflicts unknown$/);
  assert.match(await card(page, "CMEK"), /Disks on an old key version unknown$/);
  await page.click("text=Disks on an old key version");
  assert.deepEqual(new Set(await column(page, "Key")), new Set(["disks v1 unknown if current", "disks v2 unknown if current"]));
  await page.click("text=DNS conflicts");
  assert.match((await column(page, "Why, and what to do"))[0], /could not be judged/);
});

test("it can be read on a phone, and is dark where the system is", async () => {
  const page = await open(small, { viewport: { width: 390, height: 800 }, colorScheme: "dark" });
  assert.ok((await page.locator('[data-title="Remedy"]').first().boundingBox()).width > 300);
  for (const table of ["Problems", "Cases", "Disks", "Costs", "Projects"]) {
    await tab(page, table);
    assert.ok(await fitsItsWindow(page), table);
  }
  const [ink, paper] = await page.evaluate(() => ["color", "backgroundColor"].map((it) => getComputedStyle(document.body)[it].match(/\d+/g).map(Number)));
  assert.ok(ink.every((part) => part > 200) && paper.every((part) => part < 50));
});

test("the keyboard reaches the search at once, and keeps its place on the last page", async () => {
  const page = await open(many);
  const focused = () => page.evaluate(() => document.activeElement.id);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.equal(await focused(), "search");
  await tab(page, "Projects");
  await page.focus("#next");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  assert.deepEqual([await focused(), await status(page)], ["next", "125 projects (showing 101–125)"]);
  await page.keyboard.press("/");
  assert.deepEqual([await focused(), await page.inputValue("#search")], ["search", ""]);
});

test("50,000 rows can be searched, sorted and paged, and only a page of them is in the document", async () => {
  const checks = [1, 2, 3, 4, 5].map((n) => ({ name: `c${n}`, kind: "instance", assert: "false", message: `fault ${n}`, remedy: "fix it" }));
  const policy = JSON.stringify({ version: 1, id: "a", scope: { organization: 123456789012 }, checks });
  const address = report("projects: [{id: team, count: 10, vms: [{name: vm, count: 1000}]}]", [], policy);
  assert.ok(statSync(new URL(address)).size < 500_000);
  const page = await open(address);
  assert.equal(await status(page), "50,000 problems (showing 1–100)");
  assert.ok((await page.locator("*").count()) < 4000);
  await page.click("th >> text=Resource");
  await page.click("th >> text=Resource");
  await page.click("#next");
  assert.match((await names(page))[0], /^vm-980$/);
  await page.locator("#search").pressSequentially('"vm-77" "team-3" c2');
  assert.equal(await status(page), "1 problem");
});
