// What a person does on the page. Usage: node visits.cjs VISIT URL CHROMIUM

const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");
const { signal, sees, press, focus, openTab, approveTask, orderOf, watchOrders } = require("./moves.cjs");

const [name, url, executablePath] = process.argv.slice(2);

// Clicks each Approve in the instant that it appears, as a hand already on its way would.
const clickNewButtons = (page) =>
  page.evaluate(() => {
    const known = new Set(document.querySelectorAll("button"));
    new MutationObserver(() => {
      for (const button of document.querySelectorAll("button")) {
        if (!known.has(button) && button.textContent.startsWith("Approve")) button.click();
        known.add(button);
      }
    }).observe(document.body, { childList: true, subtree: true });
  });

const visits = {
  ...require("./steering.cjs"),

  async land(page) {
    await sees(page, "#gate", "echo all is well");
    await press(page, "Approve the plan");
    await sees(page, "#node-a.running", "agent");
    // A live run's refresh overtakes the load that Enter began.
    await page.route("**/view?*task=a*", () => {}, { times: 1 });
    await page.locator("#node-a").press("Enter");
    await sees(page, "#drawer:focus");
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await openTab(page, "Log");
    await sees(page, "#drawer", "worker starts attempt 1");

    await page.locator("#node-a").press("ArrowRight");
    signal("go");
    await sees(page, "#drawer", "thinking about a");
    await sees(page, "#state", "Ready to land on main");
    assert.equal(await focus(page), "node-b");

    await openTab(page, "Diff");
    await sees(page, "tr.added:has-text('+two') + tr.remark", "Could be shorter.");
    await openTab(page, "Checks");
    await page.locator("#drawer summary").first().click();
    await sees(page, "#drawer pre", "all is well");
    await page.keyboard.press("Escape");
    await page.locator("#drawer").waitFor({ state: "detached" });

    await page.getByText("Read the diff").click();
    await sees(page, "#changes", "b.txt");
    await press(page, "Approve and land");
    await sees(page, "#state", "Landed on main");
    await sees(page, "#trust", "approved by a person in the browser");
  },

  async steer(page) {
    await sees(page, "main", "No run yet");
    signal("opened");
    await press(page, "Approve the plan");
    await sees(page, "#node-a.running");
    await press(page, "Pause");
    await sees(page, "#state", "Paused");
    signal("go");
    await press(page, "Resume");
    await sees(page, "#state", "Failed");
    await sees(page, "#stopped-a");
    signal("mended");
    await press(page, "Retry all failed");
    await sees(page, "#state", "Ready to land");
    page.once("dialog", (dialog) => dialog.accept());
    await press(page, "Cancel");
    await sees(page, "#state", "Cancelled");
  },

  async release(page) {
    await sees(page, "#gate", "need a sign-off");
    await sees(page, "#node-a.held");
    await page.getByText("Read the diff").click();
    await sees(page, "#drawer .removed", "test ! -e a.txt");
    await page.keyboard.press("Escape");
    await press(page, "Approve this task");
    await sees(page, "#state", "Landed on main");
    await sees(page, "#trust", "1 task needed a sign-off");
  },

  async held(page) {
    const [orders, gate, read] = [await watchOrders(page), page.locator("#gate"), []];
    // Waits until the gate is about a task that was not read, and its button is ready.
    const nextGate = async () => {
      for (const order of read) await gate.locator(`[data-order*='"task":"${order.task}"']`).waitFor({ state: "detached" });
      await page.locator("body:not([aria-busy])").waitFor();
      return orderOf(approveTask(gate));
    };

    read.push(await nextGate());
    await approveTask(gate).click();
    await nextGate();
    await approveTask(gate).hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    assert.deepEqual(await orders(), read, "the second click of a double-click");

    read.push(await nextGate());
    await approveTask(gate).focus();
    await page.keyboard.down("Enter");
    await nextGate();
    await approveTask(gate).focus();
    await page.keyboard.down("Enter");
    await page.keyboard.up("Enter");
    assert.deepEqual(await orders(), read, "an Enter that is held down");

    assert.notEqual((await nextGate()).task, "t7");
    await page.locator("#node-t7").click();
    await openTab(page, "Diff");
    await sees(page, "#drawer .added", "t7");
    assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 1);
    read.push(await orderOf(approveTask(page.locator("#drawer"))));
    await approveTask(page).dblclick();
    await page.locator("#task-gate").waitFor({ state: "detached" });
    assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);
    assert.deepEqual(await orders(), read, "the task that is open");
  },

  async replaced(page) {
    await sees(page, "#gate", "first");
    const orders = await watchOrders(page);
    await clickNewButtons(page);
    signal("opened");
    await sees(page, "#newer");
    assert.match(await page.textContent("#gate"), /first/);
    await page.locator("#newer").click();
    await sees(page, "#gate", "second");
    assert.deepEqual(await orders(), []);
    await page.getByRole("button", { name: "Approve the plan", disabled: false }).waitFor();
  },

  async landing(page) {
    const box = (selector) => page.locator(selector).boundingBox();
    await page.setViewportSize({ width: 1280, height: 800 });
    await sees(page, "#gate", "I could not get mypy clean");
    const tabs = await box("#views");
    assert.ok(tabs.y + tabs.height <= 800, "the tabs are in sight");
    await page.locator("#views").getByText("Changes").click();
    await sees(page, "#changes > div > .notice", "1 file");
    await sees(page, "[data-path='writer.txt'] [data-line='1']", "+one");
    assert.ok((await box("#changes")).y < 600, "the view is in sight");

    await page.goto(`${url}&view=Tasks&task=core`);
    const gate = await box("#gate");
    assert.ok(gate.x + gate.width <= (await box("#drawer")).x, "the drawer leaves the gate free");
    await page.setViewportSize({ width: 400, height: 800 });
    await page.goto(`${url}&view=Tasks`);
    assert.ok((await box("#link-parser")).height < 25, "a name keeps to one line");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);

    await press(page, "Approve and land");
    await sees(page, "#state", "Landing on main");
    assert.equal(await page.locator("#gate").count(), 0);
    page.once("dialog", (dialog) => dialog.accept());
    await page.getByRole("button", { name: "Cancel" }).click();
    await sees(page, "#state", "Cancelled");
    await page.locator("body:not([aria-busy])").waitFor();
  },

  async broken(page) {
    await sees(page, "#mistake", "orchestrator.yaml");
    page.once("dialog", (dialog) => dialog.accept());
    await press(page, "Cancel");
    await sees(page, "#node-a.cancelled");
  },

  async hostile(page) {
    const views = ["Overview", "Tasks", "Plan", "Evidence", "Changes", "Runs", "Log"].map((view) => [`${url}&view=${view}`, "main > :last-child"]);
    const tabs = ["Summary", "Log", "Diff", "Checks"].map((tab) => [`${url}&task=a&tab=${tab}`, "#drawer .body"]);
    for (const [address, part] of [...views, ...tabs, [`file://${process.env.SHARED}/report.html`, "#details"]]) {
      await page.goto(address);
      assert.ok((await page.textContent(part)).includes("<img src=x onerror=alert(1)> a|b"), address);
      assert.equal(await page.locator("body :is(img, script)").count(), 0, address);
      assert.doesNotMatch(await page.content(), /[\x1b\x9b]/, address);
    }
    assert.equal(await page.locator("svg.graph, svg.timeline").count(), 2);
  },

  async many(page) {
    assert.equal(await page.locator(".node").count(), 500);
    await sees(page, ".node[tabindex='0']");
    assert.equal(await page.locator(".node:not([tabindex='-1'])").count(), 1);
    await page.locator("#views").getByText("Tasks").press("Enter");
    await sees(page, "#line-t499");

    const scrolled = await page.evaluate(() => (document.querySelector("#link-t150").scrollIntoView({ block: "center" }), scrollY));
    await page.evaluate(() => document.querySelector("#link-t150").click());
    await sees(page, "#drawer", "Do part 150");
    await page.keyboard.press("Escape");
    await sees(page, "#link-t150:focus");
    assert.equal(await page.evaluate(() => scrollY), scrolled);

    await page.keyboard.type("/t417");
    await sees(page, "#views", "Listing 1 of 500");
    assert.equal(await focus(page), "find");
    await page.locator("#link-t417").press("Enter");
    await sees(page, "#drawer:focus", "Do part 417");
  },
};

async function main() {
  const args = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(180_000);
    const faults = [];
    const isOwn = (address) => address.startsWith(new URL(url).origin) || address.endsWith("/report.html");
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("request", (request) => isOwn(request.url()) || faults.push(request.url()));
    await page.goto(url);
    await visits[name](page, faults);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

main();
