// Lets the Rust tests in crates/plori/tests/dashboard drive a real Chromium.
// Each line in is [action, ...arguments], and each line out is {value} or {error}.

import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
page.setDefaultTimeout(90_000);

const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => {
  if (message.text().includes("Content Security Policy")) faults.push(message.text());
});
page.on("dialog", (dialog) => {
  if (dialog.type() !== "confirm") faults.push(`a script opened a dialog: ${dialog.message()}`);
  return dialog.accept();
});

const shown = (locator) => locator.filter({ visible: true }).first();
const control = (name) =>
  shown(page.getByRole("button", { name, exact: true }).or(page.getByRole("link", { name, exact: true })));

const actions = {
  open: async (url) => (await page.goto(url)).status(),
  click: (name) => control(name).click(),
  unfold: (text) => shown(page.locator("summary", { hasText: text })).click(),
  fill: (label, text) => page.getByLabel(label).fill(text),
  press: (key) => page.keyboard.press(key),
  see: (text) => shown(page.getByText(text)).waitFor(),
  text: (selector) => page.locator(selector).textContent(),
  evaluate: (expression) => page.evaluate(expression),
  async look(colorScheme, width, height) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height });
  },
  screenshot: async (path, fullPage) => void (await page.screenshot({ path, fullPage })),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [action, ...parameters] = JSON.parse(line);
  try {
    const value = await actions[action](...parameters);
    if (faults.length > 0) throw new Error(faults.join("\n"));
    console.log(JSON.stringify({ value }));
  } catch (error) {
    const words = await page.innerText("body", { timeout: 5000 }).catch(() => "");
    console.log(JSON.stringify({ error: `${error.message}\nAt ${page.url()}:\n${words}` }));
  }
}
await browser.close();
