// Visits that steer a run.

const assert = require("node:assert/strict");
const { writeFileSync } = require("node:fs");
const { sees, press, openTab, watchOrders } = require("./moves.cjs");

const openView = (page, view) => page.locator("#views").getByText(view).click();
const idle = (page) => page.locator("body:not([aria-busy])").waitFor();
const accept = (page) => new Promise((resolve) => page.once("dialog", (dialog) => (resolve(dialog.message()), dialog.accept())));

// A redraw, as a change in the run would bring. It takes away what the server did not draw.
async function redraw(page) {
  await page.evaluate(() => (document.querySelector("#state").classList.add("stale"), dispatchEvent(new PopStateEvent("popstate"))));
  await sees(page, "#state:not(.stale)");
}

async function fits(page, name) {
  for (const width of [400, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, name);
  }
}

// Chromium logs each refusal as an error.
async function refused(page, faults, selector, text) {
  await sees(page, selector, text);
  await idle(page);
  assert.match(faults.pop(), /409/);
}

async function land(page) {
  await press(page, "Approve and land");
  await sees(page, "#state", "Landed on main");
}

module.exports = {
  async refuse(page, faults) {
    const note = page.getByLabel("Note for task a");
    await note.fill("  ");
    await press(page, "Send back with a note");
    await refused(page, faults, "#gate output", "the note is empty");
    assert.equal(await note.inputValue(), "  ");
    await fits(page, "held");

    await note.fill("Leave the ");
    await redraw(page);
    await page.keyboard.type("test alone, and/or add b.txt");
    await page.getByText("Read the diff").click();
    await sees(page, "#drawer .removed");
    assert.equal(await note.inputValue(), "Leave the test alone, and/or add b.txt");
    await fits(page, "held-drawer");

    const orders = await watchOrders(page);
    await page.getByRole("button", { name: "Send back with a note" }).dblclick();
    await sees(page, "#state", "Landed on main");
    assert.equal((await orders()).length, 1);
    await openTab(page, "Summary");
    await sees(page, "#drawer li", "Leave the test alone");
  },

  async comment(page) {
    await page.getByText("Read the diff").click();
    await page.locator("[data-path='both.txt'] [data-line='1'] td").first().click();
    await page.keyboard.type("Louder");
    await page.locator("[data-path='a.txt'] summary").focus();
    for (const key of ["Tab", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    await page.keyboard.type("Count on");
    await sees(page, ".comment", "a.txt:2 +<b>two</b>");
    await openView(page, "Log");
    await sees(page, "#journal");
    await openView(page, "Changes");
    await sees(page, ".commented", "two");
    await page.getByLabel("Comment on a.txt, line 2").focus();
    await fits(page, "comments");
    const orders = await watchOrders(page);
    await page.keyboard.press("Control+Enter");
    await sees(page, "#changes output", "Sent 2 comments to task a, task b.");
    assert.equal((await orders()).length, 1);
    await sees(page, "#changes .added", "three");
    await sees(page, "#changes .added", /\+B/);

    await page.goto(`${page.url()}&task=a&tab=Diff`);
    await page.locator("#drawer [data-line='3'] td").first().click();
    await page.keyboard.type("Say ONE");
    await fits(page, "comments-drawer");
    await press(page, "Send the comments");
    await sees(page, "#gate", "one.txt");
    await land(page);
  },

  async drop(page) {
    await page.locator("#node-a").click();
    const question = accept(page);
    await press(page, "Drop");
    assert.match(await question, /^Drop a, and with it b, c\?/);
    await sees(page, "#node-c.dropped");
    await sees(page, "#gate", "1 of 1 task");
    await page.getByLabel("Note for the planner").fill("Do it another way");
    await press(page, "Tell the planner");
    await sees(page, "#gate", "e.txt");
    await land(page);
  },

  async undo(page) {
    accept(page);
    await press(page, "Undo");
    await sees(page, "h1", "Revert");
    await land(page);
  },

  async plan(page, faults) {
    await fits(page, "plan-gate");
    await openView(page, "Plan");
    const yaml = page.getByLabel("The plan as YAML");
    const edit = async () => yaml.fill((await yaml.inputValue()).replace("Old words", "New words"));
    await edit();
    await page.getByLabel("Id", { exact: true }).fill("fails");
    await page.getByLabel("After").fill("nobody");
    await page.getByLabel("Prompt").fill("Try");
    await press(page, "Add the task");
    await refused(page, faults, "#add output", "nobody");
    await fits(page, "plan");
    await page.getByLabel("After").fill("asks, needs");
    await press(page, "Add the task");
    await sees(page, "#add output", "Added task fails.");

    await press(page, "Save the plan");
    await refused(page, faults, "#plan-file output", "has changed since");
    assert.match(await yaml.inputValue(), /New words/);
    await press(page, "Discard edits");
    await sees(page, "#plan-file textarea", "fails");
    await edit();
    await press(page, "Save the plan");
    await sees(page, "#gate", "New words");
    await press(page, "Approve the plan");

    await openView(page, "Overview");
    await sees(page, "#questions", "Which <i>colour</i>?");
    await page.getByLabel("Note for task asks").fill("Teal");
    await sees(page, "#gate", "extra.txt");
    await page.evaluate(() => scrollTo(0, 0));
    await fits(page, "question");
    await press(page, "Grant its request");
    await press(page, "Answer");

    await sees(page, "#trouble", "Its agent says: I found no way.");
    await fits(page, "failed");
    await page.locator("#node-fails").click();
    await press(page, "Open its files");
    await sees(page, ".by-hand output", "/");
    await fits(page, "by-hand");
    writeFileSync(`${await page.textContent(".by-hand output")}/fails.txt`, "by hand\n");
    await press(page, "Submit my edits");
    await sees(page, "#gate", "3 of 3 tasks");
    await sees(page, "#gate", "needs: extra.txt");
    await land(page);
  },

  async repair(page, faults) {
    await press(page, "Approve and land");
    await refused(page, faults, "#refusal", "has changed since it was shown");
    await sees(page, "#gate", "mine.txt");
    await press(page, "Approve and land");
    await refused(page, faults, "#refusal", "a.txt");
    await land(page);
  },

  async capped(page) {
    await press(page, "Approve the plan");
    await sees(page, "#spend", "$1.53 of $1.00");
    await sees(page, "#trouble", "hardCapUsd");
  },

  async raised(page) {
    await press(page, "Resume");
    await sees(page, "#spend", "$3.06 of $3.00");
    await sees(page, "#spend", "Hard cap reached");
    await sees(page, "#trouble", "hardCapUsd");
  },
};
