// Drives headless Chromium for browser.py: one JSON request a line in, one JSON answer a line out.
// Usage: node browser.mjs CHROMIUM
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync"],
});
let page;
let faults = [];

async function open(url, options) {
  await page?.close();
  page = await browser.newPage(options);
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => request.url() !== url && faults.push(`loads ${request.url()}`));
  await page.goto(url);
}

function call(name, parameters) {
  if (name === "open") {
    return open(...parameters);
  }
  const [method, part] = name.split(".").reverse();
  return (part ? page[part] : page)[method](...parameters);
}

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...parameters] = JSON.parse(line);
  let value = null;
  try {
    value = await call(name, parameters) ?? null;
    // Scrolls and resizes reach the page only with the next frame.
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  } catch (error) {
    faults.push(String(error));
  }
  console.log(JSON.stringify({ value, faults }));
  faults = [];
}
await browser.close();
