// The page of a report on stored results, or on a cloud that refuses some calls.
import assert from "node:assert/strict";
import { test } from "node:test";

import { banner, card, column, open, POLICY, Site, tab, WORLD } from "./support.js";

const HEAD = "version: 1\nid: main\nmode: enforce\nsafe_to_write: maker == 'unknown'\nscope: {projects: [shop, lab]}\n";
const LABELS = `${HEAD}labels: [{name: cost, keys: [team]}]\n`;
const TWO = "projects: [{id: shop, vms: [{name: web, count: 2, labels: {team: a}}]}, {id: lab, vms: [{name: box, labels: {team: b}}]}]";

const stored = (site, fragment = "") => open(site.report("--stored") + fragment);

async function swept(world, policy) {
  const site = await new Site(world, policy).serve();
  site.run("apply");
  return site;
}

test("after an apply, the stored page has the live page's figures", async () => {
  const site = await swept(WORLD, POLICY.replace("mode: report", "mode: enforce"));
  await site.post("step", { delete_vm: "shop/vm-2" });
  await site.post("step", { label_vm: { vm: "shop/vm-3", labels: { env: "prod" } } });
  site.run("apply");
  const figures = (page) => page.locator(".policies").innerText();
  assert.equal(await figures(await stored(site)), await figures(await open(site.report())));
});

test("a result of 60 days is unknown, until the project is read again", async () => {
  const world = "projects: [{id: lab}, {id: shop, disks: [{name: data, age_hours: 99}], snapshots: [{name: a, disk: data, age_hours: 3}]}]";
  const site = await swept(world, `${HEAD}snapshots: [{name: daily, schedule: {daily: "03:00"}, retain_days: 7}]`);
  site.letDaysPass(60);
  const old = await stored(site, "#table=disks");
  assert.match(await banner(old), /The last sweep is too old for .*lab, shop/);
  assert.match(await card(old, "Snapshots"), /^Snapshots Unknown .*Disks with no schedule unknown$/);
  assert.match((await column(old, "Backup"))[0], /^Unknown .*snapshot 60 days old/);

  site.run("apply");
  const again = await stored(site);
  assert.equal(await banner(again), "");
  assert.match(await card(again, "Snapshots"), /100% of 1 case/);
});

test("a project that has been read again is no longer unreadable", async () => {
  const site = await swept(TWO.replace("id: lab,", "id: lab, denied: true,"), LABELS);
  assert.match(await banner(await stored(site)), /Reads failed in lab\./);
  await site.post("step", { set_project_access: { project: "lab" } });
  site.run("apply", "projects/lab");
  assert.equal(await banner(await stored(site)), "");
});

test("a disk that refuses a write leaves its project read", async () => {
  const site = await new Site(TWO, LABELS).serve();
  await site.post("fault", { path: "web-1/setLabels", lasting: true, effect: "denied" });
  site.run("apply");
  const page = await stored(site);
  assert.match((await column(page, "Remedy")).join(), /^Steward tried to fix this, and failed/);
  await tab(page, "Projects");
  assert.deepEqual([await banner(page), await column(page, "Read")], ["", ["Read", "Read"]]);
});

test("a consistency group is not shown as a schedule", async () => {
  const group = "{name: twins, set: {snapshotSchedulePolicy: null, diskConsistencyGroupPolicy: {}}}";
  const world = `projects: [{id: lab}, {id: shop, schedules: [{name: theirs}, ${group}], disks: [{name: a, schedules: [twins, theirs]}]}]`;
  const page = await stored(await swept(world, LABELS), "#table=disks");
  assert.match((await column(page, "Backup"))[0], /schedule theirs$/);
});

test("the trend keeps its past, and marks a day with no sweep and a day that lacks a project", async () => {
  const site = await swept(TWO, LABELS.replace("projects: [shop, lab]", "organization: 123456789012"));
  site.letDaysPass(2);
  await site.post("step", { set_project_access: { project: "lab", denied: true } });
  site.run("apply");
  site.letDaysPass(1);
  await site.post("step", { set_project_access: { project: "lab" } });
  await site.post("step", { delete_project: "shop" });
  site.run("apply");
  const page = await stored(site);
  assert.deepEqual(await page.locator(".trend > span").evaluateAll((days) => days.map((day) => day.className)), ["", "unswept", "partial", ""]);
  assert.match(await card(page, "Cases by day"), /no sweep incomplete/);
  await page.click("text=As a table");
  assert.deepEqual(await page.locator("details td small").allTextContents(), ["", "1 project not read in full", "No sweep", ""]);
  assert.deepEqual(await page.locator("details td:nth-child(2)").allTextContents(), ["1", "2", "–", "3"]);
});

test("a maker that could not be read differs from one that was never seen", async () => {
  const site = await new Site(`buckets: [ops-state]\n${TWO}`, `${LABELS}state: gs://ops-state/a`).serve();
  const makers = async () => new Set(await column(await open(`${site.report()}#table=disks`), "Maker"));
  assert.deepEqual(await makers(), new Set(["unknown"]));
  await site.post("fault", { path: "ops-state", lasting: true, effect: "denied" });
  assert.deepEqual(await makers(), new Set(["could not be read"]));
});
