const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const [executablePath, index] = process.argv.slice(2);

// Runs in the page: the labels of a chart that touch another, or leave the chart.
function collidingLabels() {
  const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  return [...document.querySelectorAll("svg")].flatMap((svg) => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")].map((text) => [text.textContent.trim(), text.getBoundingClientRect()]);
    const collides = ([, box], i) => box.left < frame.left || box.right > frame.right || labels.slice(i + 1).some(([, other]) => overlap(box, other));
    return labels.filter(collides).map(([text]) => text);
  });
}

async function sortsAndFilters(page) {
  const table = page.locator("table.sortable").first();
  const requeued = async () => (await table.locator("tbody tr:visible td:nth-child(4)").allTextContents()).map(Number);
  const all = await requeued();
  await table.getByRole("button", { name: "Requeued" }).click();
  assert.deepEqual(await requeued(), [...all].sort((a, b) => a - b));
  await table.getByRole("button", { name: "Requeued" }).click();
  assert.deepEqual(await requeued(), [...all].sort((a, b) => b - a));
  await page.getByRole("searchbox").first().fill("node reboot");
  assert.deepEqual(await requeued(), [3]);
}

async function main() {
  const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking", "--disable-component-update"] });
  const page = await browser.newPage({ viewport: { width: 390, height: 800 } });
  const faults = [];
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error}`));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => /^(file|data):/.test(request.url()) || faults.push(`request: ${request.url()}`));

  const pages = new Set([pathToFileURL(index).href]);
  for (const address of pages) {
    await page.goto(address);
    if (address.endsWith(".png")) continue;
    assert.ok(await page.locator("h1").first().isVisible(), address);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${address} is wider than a phone`);
    assert.deepEqual(await page.evaluate(collidingLabels), [], address);
    for (const link of await page.locator("a").evaluateAll((links) => links.map((link) => link.href))) pages.add(link.split("#")[0]);
  }
  await page.goto(pathToFileURL(index).href);
  await sortsAndFilters(page);
  await browser.close();
  assert.deepEqual(faults, []);
  assert.ok(pages.size > 50);
  console.log(`ok: ${pages.size} pages and pictures`);
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
