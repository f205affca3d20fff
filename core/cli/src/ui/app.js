// The server draws everything. This keeps the page in step with it, and adds the keyboard.

const $ = (selector) => document.querySelector(selector);
const pass = `token=${new URLSearchParams(location.search).get("token")}`;
const GONE = "No answer from `cohort ui`. This page is out of date.";
// Clocks run, agents talk and supervisors die without any change being announced.
const TICK_MS = 1000;
// What the reader has set on an element, and the server knows nothing of.
const READERS_OWN = new Set(["open", "tabindex", "disabled"]);
// Longer than it takes to notice a change and hold back a click.
const ARMING_MS = 1000;

function say(id, text) {
  Object.assign($(id), { textContent: text, hidden: !text });
}

function keyed(parent) {
  const seen = new Map();
  return new Map(
    [...parent.childNodes].map((node) => {
      const name = `${node.nodeName} ${node.id || node.dataset?.key || ""}`;
      seen.set(name, (seen.get(name) ?? 0) + 1);
      return [`${name} ${seen.get(name)}`, node];
    }),
  );
}

// Changes `old` in place, so that focus, selection and scroll positions survive.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (isDraft(old) || old.dataset.outcome) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READERS_OWN.has(name) || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const [had, wanted] = [keyed(old), keyed(fresh)];
  for (const [key, node] of had) if (!wanted.has(key)) node.remove();
  let next = old.firstChild;
  for (const [key, node] of wanted) {
    const kept = had.get(key);
    if (kept) morph(kept, node);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}

// A new button may have taken the place of what a click is already on its way to.
function arm(button) {
  button.disabled = true;
  setTimeout(() => (button.disabled = false), ARMING_MS);
}

function show(html) {
  const template = Object.assign(document.createElement("template"), { innerHTML: html });
  const focused = document.activeElement;
  const logs = [...document.querySelectorAll("[data-follow]")];
  const readBack = logs.filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight > 24);
  const known = new Set(document.querySelectorAll("[data-approves]"));
  morph($("#app"), template.content.firstElementChild);
  for (const button of document.querySelectorAll("[data-approves]")) if (!known.has(button)) arm(button);
  settleForms();
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  settle(readBack);
}

function settle(readBack) {
  const { title, run } = $("#app").dataset;
  document.title = title;
  if (run && !new URLSearchParams(location.search).has("run")) history.replaceState(null, "", `${location.search}&run=${run}`);
  for (const log of document.querySelectorAll("[data-follow]")) {
    if (!readBack.includes(log)) log.scrollTop = log.scrollHeight;
  }
  // A list of tasks is one stop for Tab, and the arrow keys move within it.
  for (const group of document.querySelectorAll("[data-roving]")) {
    const links = [...group.querySelectorAll("a")];
    const stop = links.find((link) => link === document.activeElement) ?? group.querySelector("[aria-current]") ?? links[0];
    for (const link of links) link.tabIndex = link === stop ? 0 : -1;
  }
}

let latest = 0;
// What to do once a link's target is drawn, which a later load than its own may be the one to do.
let onArrival;
async function load() {
  const ticket = ++latest;
  try {
    const find = encodeURIComponent($("#find")?.value ?? "");
    const response = await fetch(`/view${location.search}&find=${find}`);
    const text = await response.text();
    if (ticket !== latest) return;
    if (response.ok) show(text);
    onArrival?.();
    onArrival = null;
    say("#offline", response.ok ? "" : text);
  } catch {
    say("#offline", GONE);
  }
}

// A busy run announces changes all the time. Resting after each load leaves the machine to the run.
let [isStale, isRefreshing] = [false, false];
async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    const start = performance.now();
    await load();
    await new Promise((resolve) => setTimeout(resolve, 3 * (performance.now() - start)));
  }
  isRefreshing = false;
}

// Browsers allow few connections to one address, so a hidden tab gives its own up.
let changes;
function listen() {
  changes?.close();
  if (document.hidden) return;
  changes = new EventSource(`/changes?${pass}`);
  changes.onmessage = changes.onerror = refresh;
}

let opener;
function go(link) {
  const isInDrawer = link.closest("#drawer");
  const href = link.getAttribute("href");
  if (!isInDrawer) opener = link;
  history.pushState(null, "", href);
  const opensView = link.closest("#gate, #views");
  onArrival = () => {
    const view = $("#views + *");
    if (link.id === "close") opener?.focus();
    else if (!isInDrawer && new URLSearchParams(href).has("task")) $("#drawer")?.focus();
    else if (opensView && view?.getBoundingClientRect().top > innerHeight * 0.6) view.scrollIntoView();
  };
  load();
}

async function post(order) {
  try {
    const headers = { "content-type": "application/json" };
    const response = await fetch(`/act?${pass}`, { method: "POST", headers, body: order });
    return response.ok ? await response.json() : { said: await response.text(), isRefusal: true };
  } catch {
    return { said: GONE, isRefusal: true };
  }
}

// One order is under way at a time. Only one that asks first, as Cancel does, may overtake a long landing.
let orders = 0;
// `onOutcome` is called before the page is drawn again.
async function send(order, onOutcome) {
  orders++;
  document.body.ariaBusy = "true";
  const outcome = await post(order);
  onOutcome(outcome);
  await load();
  if (!--orders) document.body.ariaBusy = null;
  return outcome;
}

function act({ order, confirm: question }) {
  if (question ? !confirm(question) : orders) return;
  send(order, ({ said, isRefusal, run }) => {
    say("#refusal", isRefusal ? said : "");
    if (run && run !== JSON.parse(order).run) history.pushState(null, "", `?${pass}&run=${run}`);
  });
}

document.addEventListener("click", (event) => {
  if (!event.target.closest("#alerts")) say("#refusal", "");
  const [link, button] = [event.target.closest("a"), event.target.closest("[data-order]")];
  // The second click of a double-click was meant for whatever took the first.
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
  else if (button) act(button.dataset);
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(link);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.closest("button, input")) event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    say("#refusal", "");
    $("#close")?.click();
  }
  if (event.target.matches("input, textarea")) return;
  const links = [...(event.target.closest("[data-roving]")?.querySelectorAll("a") ?? [])];
  const at = links.indexOf(event.target);
  const moves = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0, End: links.length - 1 };
  const next = event.key === "/" ? $("#find") : links[moves[event.key]];
  if (!next) return;
  event.preventDefault();
  if (at >= 0) [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
});

document.addEventListener("input", (event) => event.target.id === "find" && load());
document.addEventListener("visibilitychange", listen);
addEventListener("popstate", load);
setInterval(() => !document.hidden && (orders || "moving" in $("#app").dataset) && refresh(), TICK_MS);
settleForms();
settle([]);
listen();
