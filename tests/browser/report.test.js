// The report's page, in Chromium. `.ci/steps/50-report.sh` runs this where only loopback exists.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
const WORLD = readFileSync(beside("world.yaml"), "utf8");
const scratch = mkdtempSync(join(tmpdir(), "steward-report-"));
const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

let reports = 0;

/** Returns the address of a report on this world. */
function report(world, flags = [], policy = readFileSync(beside("steward.yaml"), "utf8")) {
  const [worldFile, policyFile, out] = ["world.yaml", "steward.yaml", `${++reports}.html`].map((name) => join(scratch, name));
  writeFileSync(worldFile, world);
  writeFileSync(policyFile, policy);
  const run = spawnSync("steward", ["report", "--config", policyFile, "--world", worldFile, "--out", out, ...flags]);
  assert.match(String(run.stderr), /projects?: \d+ compliant/);
  return `file://${out}`;
}

async function open(address, options = {}) {
  const page = await browser.newPage(options);
  page.on("pageerror", assert.ifError);
  page.on("request", (request) => assert.match(request.url(), /^(file|data):/));
  await page.goto(address);
  return page;
}

const status = (page) => page.locator("#position").textContent();
const number = (text) => Number(text.replaceAll(",", ""));
const names = (page) => page.locator('#rows a[href*="resource="]').allTextContents();

/** Follows a figure, turns every page, and counts or sums the rows that are really in the document. */
function shownBy(link) {
  const { unit } = link.dataset;
  link.click();
  let total = 0;
  for (const next = document.getElementById("next"); ; next.click()) {
    for (const row of document.querySelectorAll("#rows tbody tr")) {
      total += unit === "gb" ? Number(row.querySelector('[data-title="GB"]').textContent.replaceAll(",", "")) : 1;
    }
    if (next.ariaDisabled === "true") return total;
  }
}

const MANY = WORLD.replace("projects:\n", "projects:\n  - {id: team, count: 120, vms: [{name: web, count: 2}]}\n");
const small = report(WORLD, ["--group-by", "team"]);
const many = report(MANY);
const closed = report(WORLD.replace("- id: net-hub", "- id: net-hub\n    denied: true").replace("- id: research", "- id: research\n    denied: true"));
const labelsOnly = report(WORLD, [], "{version: 1, id: a, scope: {projects: [shop]}, labels: [{name: a, keys: [team, 'cost-*']}]}");

for (const [world, address] of Object.entries({ small, many, closed, labelsOnly })) {
  test(`each figure equals its rows: ${world}`, async () => {
    const page = await open(address);
    const inSummary = await page.locator("a.figure:not(#rows a)").all();
    assert.ok(inSummary.length > 12);
    const check = async (figure) => {
      const [said, words] = [number(await figure.locator(".number").textContent()), await figure.textContent()];
      assert.equal(await figure.evaluate(shownBy), said, words);
    };
    for (const figure of inSummary) await check(figure);
    for (let position = 0; position < 5; position++) {
      await page.click("nav >> text=Projects");
      await check(page.locator("#rows a.figure").nth(position));
    }
  });
}

test("the disks that lack a label have sizes and a sum, also when searched", async () => {
  const page = await open(small);
  await page.click("text=GB of disks lack a cost label");
  await page.fill("#search", "cost-center");
  assert.equal(await status(page), "16 disks, 2,860 GB");
  await page.click("text=on an old key version");
  assert.match(await status(page), /^8 disks/);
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
  await page.reload();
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

test("the worst project comes first, and a row starts with its problem in words", async () => {
  const page = await open(`${small}#table=projects`);
  const shares = (await page.locator('[data-title="Share"]').allTextContents()).filter(Boolean).map(parseFloat);
  assert.deepEqual(shares, shares.toSorted((one, other) => one - other));
  assert.ok(shares[0] < shares.at(-1));
  await page.click("text=DNS conflict");
  assert.match(await page.locator("#rows td").first().textContent(), /^search-1\.shop\.corp\.example\. has records/);
});

test("the banner names what could not be read, and unknown resources have rows", async () => {
  const page = await open(closed);
  assert.match(await page.getByRole("alert").textContent(), /net-hub, research/);
  await page.click("text=that could not be judged");
  assert.match(await page.locator("#rows td").first().textContent(), /could not be judged/);
});

test("it can be read on a phone, and is dark where the system is", async () => {
  const page = await open(small, { viewport: { width: 390, height: 800 }, colorScheme: "dark" });
  assert.ok((await page.locator('[data-title="Remedy"]').first().boundingBox()).width > 300);
  for (const table of ["Cases", "Disks", "Projects"]) {
    await page.click(`nav >> text=${table}`);
    assert.ok(await page.evaluate(() => [document.documentElement, document.querySelector(".scroll")].every((it) => it.scrollWidth <= it.clientWidth)));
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
  await page.click("nav >> text=Projects");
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
  const page = await open(report("projects: [{id: team, count: 10, vms: [{name: vm, count: 1000}]}]", [], policy));
  assert.equal(await status(page), "50,000 problems (showing 1–100)");
  assert.ok((await page.locator("*").count()) < 3000);
  await page.click("th >> text=Resource");
  await page.click("th >> text=Resource");
  await page.click("#next");
  assert.match((await names(page))[0], /^vm-980$/);
  await page.locator("#search").pressSequentially('"vm-77" "team-3" c2');
  assert.equal(await status(page), "1 problem");
});
