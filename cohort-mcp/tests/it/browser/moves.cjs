// What visits have in common.

const { writeFileSync } = require("node:fs");

const signal = (file) => writeFileSync(`${process.env.SHARED}/${file}`, "");
const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const press = (page, label) => page.locator("body:not([aria-busy])").getByRole("button", { name: label, exact: true, disabled: false }).press("Enter");
const focus = (page) => page.evaluate(() => document.activeElement.id);
const openTab = (page, tab) => page.locator("#drawer nav").getByText(tab).click();
const approveTask = (part) => part.getByRole("button", { name: "Approve this task", disabled: false });
const orderOf = async (button) => JSON.parse(await button.getAttribute("data-order"));

// The orders that the page sends from now on.
async function watchOrders(page) {
  await page.evaluate(() => {
    const send = fetch;
    window.orders = [];
    window.fetch = (address, options) => (options?.body && orders.push(JSON.parse(options.body)), send(address, options));
  });
  return () => page.evaluate(() => orders);
}

module.exports = { signal, sees, press, focus, openTab, approveTask, orderOf, watchOrders };
