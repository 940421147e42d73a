// Makes reports with the real binary, and opens them in Chromium.
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { gunzipSync, gzipSync } from "node:zlib";

import { chromium } from "playwright-core";

export const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
export const WORLD = readFileSync(beside("world.yaml"), "utf8");
export const POLICY = readFileSync(beside("steward.yaml"), "utf8");

const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const simulators = [];
after(() => {
  simulators.forEach((simulator) => simulator.kill());
  return browser.close();
});

/** A folder with a world and a policy file. */
export class Site {
  #reports = 0;

  constructor(world, policy = POLICY) {
    this.folder = mkdtempSync(join(tmpdir(), "steward-report-"));
    writeFileSync(join(this.folder, "world.yaml"), world);
    writeFileSync(join(this.folder, "steward.yaml"), policy);
  }

  /** From now on, commands go to a simulator that keeps its changes. */
  async serve() {
    const simulator = spawn("steward", ["sim", "--world", "world.yaml", "--listen", "127.0.0.1:0"], { cwd: this.folder });
    simulators.push(simulator);
    this.url = await new Promise((resolve, reject) => {
      let output = "";
      const read = (chunk) => {
        const url = (output += chunk).match(/(http:\/\/127\.0\.0\.1:\d+)\D/)?.[1];
        if (url) resolve(url);
      };
      [simulator.stdout, simulator.stderr].forEach((stream) => stream.on("data", read));
      simulator.on("exit", () => reject(new Error(output)));
    });
    return this;
  }

  run(...words) {
    const endpoint = this.url ? ["--api-endpoint", this.url] : [];
    return spawnSync("steward", [...words, ...endpoint], { cwd: this.folder, encoding: "utf8" });
  }

  /** Returns the page's address. */
  report(...flags) {
    const out = join(this.folder, `${++this.#reports}.html`);
    assert.match(this.run("report", "--out", out, ...flags).stderr, /projects?: \d+ compliant/);
    return `file://${out}`;
  }

  /** Gives the simulator a `step` or a `fault`. */
  async post(what, body) {
    const headers = { "content-type": "application/json", connection: "close" };
    const reply = await fetch(`${this.url}/_sim/${what}`, { method: "POST", headers, body: JSON.stringify(body) });
    assert.equal(reply.status, 200, await reply.text());
  }

  /** Moves every stored result, and every time in it, into the past. */
  letDaysPass(days) {
    const earlier = (text) => text.replace(/\b\d{4}-\d\d-\d\d/g, (day) => new Date(Date.parse(day) - days * 864e5).toISOString().slice(0, 10));
    const results = join(this.folder, ".steward/main/results");
    for (const name of readdirSync(results, { recursive: true }).filter((it) => it.endsWith(".gz"))) {
      const [from, to] = [name, earlier(name)].map((it) => join(results, it));
      mkdirSync(dirname(to), { recursive: true });
      writeFileSync(to, gzipSync(earlier(gunzipSync(readFileSync(from)).toString())));
      rmSync(from);
    }
  }
}

export const report = (world, flags = [], policy = POLICY) => new Site(world, policy).report("--world", "world.yaml", ...flags);

export const loaded = (page) => page.waitForSelector('#tables[aria-busy="false"]');

export async function open(address, options = {}) {
  const page = await browser.newPage(options);
  page.on("pageerror", assert.ifError);
  page.on("request", (request) => assert.match(request.url(), /^(file|data):/));
  await page.goto(address);
  await loaded(page);
  return page;
}

const squeezed = (text) => text.replace(/\s+/g, " ").trim();
export const status = (page) => page.locator("#position").textContent();
export const names = (page) => page.locator('#rows td:not([data-title="Severity"]) a[href*="resource="]').allTextContents();
export const column = async (page, title) => (await page.locator(`#rows [data-title="${title}"]`).allInnerTexts()).map(squeezed);
export const card = async (page, name) => squeezed(await page.locator(`section[aria-label="${name}"]`).innerText());
export const banner = async (page) => squeezed((await page.getByRole("alert").allInnerTexts()).join(""));
export const tab = (page, name) => page.click(`nav >> text=${name}`);
