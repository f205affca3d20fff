// Forms: what a person types outlasts every refresh, and goes when the run has taken it.

// The parts of forms that have been typed in, by key, whether they are on the page or not.
const drafts = new Map();
// What came of each form's last order, while that form is on the page.
const outcomes = new Map();

const isDraft = (node) => drafts.get(node.dataset.draft) === node;

function keepDraft(node) {
  const draft = node.closest("[data-draft]");
  drafts.set(draft.dataset.draft, draft);
  outcomes.delete(draft.dataset.draft);
  settleForms();
}

function settleForms() {
  for (const blank of document.querySelectorAll("[data-draft]")) {
    const draft = drafts.get(blank.dataset.draft);
    if (draft && draft !== blank) blank.replaceWith(draft);
  }
  const outputs = new Map([...document.querySelectorAll("[data-outcome]")].map((output) => [output.dataset.outcome, output]));
  for (const key of outcomes.keys()) if (!outputs.has(key)) outcomes.delete(key);
  for (const [key, output] of outputs) {
    const { said = "", isRefusal = false } = outcomes.get(key) ?? {};
    if (output.textContent !== said) output.textContent = said;
    output.classList.toggle("refused", isRefusal);
  }
  markLines();
}

// Makes a draft's fields the server's again.
function dropDraft(draft) {
  drafts.delete(draft.dataset.draft);
  for (const comment of draft.querySelectorAll(".comment")) comment.remove();
  draft.closest("form")?.reset();
}

async function submit(form) {
  const draft = form.querySelector("[data-draft]");
  const key = draft.dataset.draft;
  const order = JSON.parse(form.dataset.form);
  for (const field of draft.querySelectorAll("[name]")) order[field.name] = field.value;
  if (order.comments) order.comments = commentsIn(draft);
  // What was typed after this would go with the draft, unsent.
  const freeze = (readOnly) => draft.querySelectorAll("input, textarea").forEach((field) => Object.assign(field, { readOnly }));
  freeze(true);
  const outcome = await send(JSON.stringify(order), (outcome) => {
    freeze(false);
    outcomes.set(key, outcome);
    if (!outcome.isRefusal) dropDraft(draft);
    settleForms();
  });
  // The cause of a refusal may have taken the form off the page.
  if (outcome.isRefusal && !draft.isConnected) say("#refusal", outcome.said);
}

document.addEventListener("input", (event) => event.target.form && keepDraft(event.target));

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!orders) submit(event.target);
});

document.addEventListener("click", (event) => {
  if (event.target.type !== "reset") return;
  const draft = event.target.form.querySelector("[data-draft]");
  outcomes.delete(draft.dataset.draft);
  dropDraft(draft);
  load();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) event.target.form?.requestSubmit();
});

