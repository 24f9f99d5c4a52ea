// Uses the pages in the current folder as a reader would. The argument is the markup in their source.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const executablePath =
  process.env["CHROMIUM"] ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
const browser = await chromium.launch({ executablePath, args });

/**
 * Fails if the page reports an error or asks for anything but itself.
 * @param {string} name
 * @param {import("playwright-core").BrowserContextOptions} options
 * @param {(page: Page) => Promise<void>} use
 */
async function visit(name, options, use) {
  const page = await browser.newPage({
    offline: true,
    viewport: { width: 1400, height: 900 },
    ...options,
  });
  const url = pathToFileURL(name).href;
  /** @type {string[]} */
  const troubles = [];
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("console", (message) => troubles.push(message.text()));
  page.on("request", (request) => request.url() === url || troubles.push(request.url()));
  await page.goto(url);
  await use(page);
  assert.deepEqual(troubles, []);
  await page.close();
}

/** @type {(page: Page, selector: string) => Promise<string>} */
const text = async (page, selector) => (await page.locator(selector).allTextContents()).join("\n");

/** @type {(page: Page, list: string) => Promise<string>} */
const selected = (page, list) => text(page, `#${list} [aria-selected=true]`);

/** @param {Page} page */
async function assertSharesAddUp(page) {
  const numbers = async (/** @type {string} */ selector) =>
    (await text(page, selector)).split("\n").map((it) => parseInt(it.replaceAll(",", "")) || 0);
  const [bound] = await numbers(".figure strong");
  assert.equal(
    (await numbers("#source .cost")).reduce((sum, cost) => sum + cost),
    bound,
  );
}

/** @param {Page} page */
async function isDark(page) {
  const colour = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  return Number(colour.match(/\d+/)?.[0]) < 64;
}

/** @type {(page: Page, selector: string) => Promise<void>} */
async function tabTo(page, selector) {
  for (let presses = 0; (await page.locator(`${selector}:focus`).count()) === 0; presses++) {
    assert(presses < 30, `Tab never reaches ${selector}`);
    await page.keyboard.press("Tab");
  }
}

try {
  await visit("small.html", { colorScheme: "light" }, async (page) => {
    assert.equal(await page.title(), "a<i>.plim: where the worst case goes");
    assert.equal(await text(page, "#source-1 .code"), `// ${process.argv[2]}`);
    assert.equal(await page.locator("img, i").count(), 0);
    assert.match(await text(page, ".figure.over"), /^Cycles.*over the limit of 100$/);
    assert.match(await text(page, "#figures"), /under the limit of 500/);
    assert.match(await text(page, "#source-6"), /1 kept/);
    assert.match(await text(page, "#source-7"), /≤ 40 passes/);
    assert.match(await text(page, "#memory"), /__aeabi_idiv/);
    await assertSharesAddUp(page);

    assert(!(await isDark(page)));
    await tabTo(page, "#theme");
    await page.keyboard.press("Enter");
    assert(await isDark(page));

    await tabTo(page, "#flame button");
    for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    assert.match(await text(page, "#flame-status"), /^third: /);
    assert.match(await selected(page, "source"), /x \/ 3/);
    assert.match(await selected(page, "assembly"), /bl __aeabi_idiv/);

    await tabTo(page, "#source");
    for (const key of ["End", "ArrowUp", "ArrowUp", "ArrowUp"]) await page.keyboard.press(key);
    assert.match(await text(page, "#detail"), /plim:7 .*at most 40 passes/);
    assert.match(await selected(page, "assembly"), / 7$/);
    for (const key of ["ArrowRight", "Home", "ArrowDown"]) await page.keyboard.press(key);
    assert.match(await selected(page, "source"), /fn main/);

    await tabTo(page, "#targets tr:nth-child(2) button");
    await page.keyboard.press("Enter");
    assert.equal(await page.locator("#target").inputValue(), "x86-64");
    assert.equal(await page.locator("#targets tbody tr").count(), 7);
    assert.doesNotMatch(await text(page, "#assembly"), /__aeabi_idiv/);
  });

  await visit(
    "small.html",
    { colorScheme: "dark", viewport: { width: 400, height: 800 } },
    async (page) => {
      assert(await isDark(page));
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
    },
  );

  await visit("small.html", { javaScriptEnabled: false }, async (page) => {
    assert.match(await text(page, "noscript pre"), /<img src=x[^]*100\.0% +total/);
  });

  await visit("long.html", {}, async (page) => {
    assert((await page.locator("#source .row").count()) > 5000);
    assert.match(await selected(page, "source"), /max\(5\)/);
    const [row, list] = await Promise.all(
      ["#source [aria-selected=true]", "#source"].map((it) => page.locator(it).boundingBox()),
    );
    assert(row && list && row.y >= list.y && row.y < list.y + list.height);
    assert.match(await selected(page, "assembly"), /div/);
    await assertSharesAddUp(page);
  });

  await visit("foreign.html", {}, async (page) => {
    assert.equal(await page.locator("#entry").inputValue(), "<b>&lt");
    assert.match(await text(page, "#flame button"), /^<b>&lt/);
    assert.match(await selected(page, "source"), /return x \+ 1/);
    assert.equal(await page.locator("b").count(), 0);
  });
  console.log("passed");
} finally {
  await browser.close();
}
