// Comments on the lines of a diff. Each keeps its own quote, so a diff that changes loses none.

const LINES = "tr:is([data-line], [data-old-line])";

const element = (name, properties) => Object.assign(document.createElement(name), properties);
const lineAt = (node) => node.closest(`[data-commentable] ${LINES}`);

function placeOf(row) {
  const { line, oldLine } = row.dataset;
  return JSON.stringify({ path: row.closest("[data-path]").dataset.path, line: Number(line ?? oldLine), quote: row.cells[1].textContent });
}

function commentsIn(draft) {
  return [...draft.children].map((comment) => ({ ...JSON.parse(comment.dataset.place), text: comment.querySelector("textarea").value }));
}

function newComment(row, draft) {
  const place = placeOf(row);
  const { path, line, quote } = JSON.parse(place);
  const comment = element("div", { className: "comment" });
  const remove = element("button", { type: "button", textContent: "Remove" });
  const text = element("textarea", { rows: 1, required: true, ariaLabel: `Comment on ${path}, line ${line}` });
  const leave = () => {
    if (!text.value) comment.remove();
    keepDraft(draft);
    row.focus();
  };
  remove.onclick = () => ((text.value = ""), leave());
  text.addEventListener("keydown", (event) => event.key === "Escape" && (event.stopPropagation(), leave()));
  comment.dataset.place = place;
  comment.append(element("code", { textContent: `${path}:${line}  ${quote}` }), text, remove);
  return draft.appendChild(comment);
}

function commentOn(row) {
  const draft = row.closest("[data-commentable]").querySelector("[data-draft]");
  const comment = [...draft.children].find((it) => it.dataset.place === placeOf(row)) ?? newComment(row, draft);
  moveStop(row);
  keepDraft(draft);
  comment.querySelector("textarea").focus();
}

// A file is one stop for Tab, and the arrow keys move within it.
function moveStop(row) {
  row.parentNode.querySelector("[tabindex]")?.removeAttribute("tabindex");
  row.tabIndex = 0;
}

function markLines() {
  for (const diff of document.querySelectorAll("[data-commentable]")) {
    for (const file of diff.querySelectorAll("tbody")) {
      if (!file.querySelector("[tabindex]")) file.querySelector(LINES)?.setAttribute("tabindex", 0);
    }
    for (const row of diff.querySelectorAll(".commented")) row.classList.remove("commented");
    for (const { dataset } of diff.querySelectorAll(".comment")) {
      const { path, line } = JSON.parse(dataset.place);
      const rows = diff.querySelectorAll(`[data-path="${CSS.escape(path)}"] :is([data-line="${line}"], [data-old-line="${line}"])`);
      [...rows].find((row) => placeOf(row) === dataset.place)?.classList.add("commented");
    }
  }
}

document.addEventListener("click", (event) => {
  const row = lineAt(event.target);
  if (row?.cells[0] === event.target) commentOn(row);
});

document.addEventListener("keydown", (event) => {
  const row = lineAt(event.target);
  if (!row || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...row.parentNode.querySelectorAll(LINES)];
  const at = rows.indexOf(row);
  const next = rows[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: rows.length - 1, Enter: at }[event.key]];
  if (!next) return;
  event.preventDefault();
  if (event.key === "Enter") return commentOn(row);
  moveStop(next);
  next.focus();
});

