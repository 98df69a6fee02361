// The page: it asks the server for an item, shows it, and sends back what the reviewer decides.

import { Calls } from "./calls.js";
import { Choice } from "./choice.js";
import { $, make } from "./dom.js";
import { Editor } from "./editor.js";
import { Test } from "./test.js";
import { Turn } from "./turn.js";

let view = null; // the server's last answer
let item = null; // the Test, Calls, Choice or Turn that is shown
let isBusy = false;
let isStopped = false;
let waitingKeys = []; // keys that were pressed while a decision was being saved

const count = (number) => number.toLocaleString("en");

/** The next item shows only once the server has answered, which it does after the decision is on disk. */
async function ask(action, body = {}) {
  if (isBusy) return;
  document.body.ariaBusy = isBusy = true;
  let problem = null;
  try {
    const response = await fetch(action, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ tab: view?.tab, at: view?.at, ...body }),
    });
    const answer = await response.json();
    if (response.ok) view = answer;
    else problem = answer;
  } catch {
    const error = "nludiv has stopped. Every decision before this one is saved: run nludiv review again to go on.";
    problem = { error, stops: true };
  }
  isStopped = Boolean(problem?.stops);
  document.body.classList.toggle("stopped", isStopped);
  $("alert").hidden = !problem;
  $("alert").firstChild.textContent = problem?.error ?? "";
  $("reopen").hidden = !isStopped;
  if (problem) waitingKeys = [];
  else draw();
  document.body.ariaBusy = isBusy = false;
  while (waitingKeys.length && !isBusy) {
    replay(waitingKeys.shift());
    if (document.querySelector("dialog[open]")) waitingKeys = [];
  }
}

const decide = (decision) => ask("decide", { ...decision, note: $("note").value });

function draw() {
  const { total, progress: { ok, corrected, rejected } } = view;
  const done = ok + corrected + rejected;
  const noun = view.kind === "tests" ? "test" : "turn";
  document.title = `${count(done)} of ${count(total)} · ${view.name} · nludiv`;
  $("name").textContent = `· ${view.name}`;
  $("reviewed").replaceChildren(count(done), make("small", {}, `of ${count(total)}`));
  const share = ok + corrected && `${Math.round((100 * corrected) / (ok + corrected))}%`;
  $("wrong").replaceChildren(count(corrected), make("small", {}, share));
  $("wrong").parentNode.hidden = view.conclusion !== null;
  $("conclusion").textContent = view.conclusion;
  $("rejected").textContent = count(rejected);
  for (const id of ["rejected-figure", "reject", "unsure", "note"]) $(id).hidden = noun === "turn";
  $("progress").ariaValueNow = Math.round((100 * done) / total);
  [ok, corrected, rejected].forEach((part, at) => {
    $("progress").children[at].style.width = `${(100 * part) / total}%`;
  });
  $("saved").replaceChildren(...(view.last ? [`${view.last.verb}: `, make("bdi", {}, view.last.text)] : []));

  $("work").hidden = !view.item;
  $("end").hidden = Boolean(view.item);
  $("reject").disabled = $("unsure").disabled = !view.item;
  $("accept").disabled = true;
  const Kind = noun === "turn" ? Turn : view.item?.calls ? Calls : Test;
  const edit = () => {
    item = new Kind(view, decide);
    item.draw();
  };
  for (const id of ["calls", "answers"]) $(id).replaceChildren();
  item = view.item && (view.item.answers ? new Choice(view, decide, edit) : new Kind(view, decide));
  $("accept").hidden = Boolean(view.item?.answers);
  if (!item) {
    const left = total - done;
    const [title, text] = left
      ? [`${count(left)} skipped`, `Press Space to see the first ${noun} that is still to check.`]
      : [`Every ${noun} is reviewed`, `All is saved in ${view.name}. Close this tab, and stop nludiv with Ctrl-C.`];
    $("end").querySelector("h2").textContent = title;
    $("end").querySelector("p").textContent = text;
    return;
  }
  $("place").textContent = `${noun === "test" ? "Test" : "Turn"} ${count(view.at + 1)} of ${count(total)}`;
  const isChoice = view.item.answers && ["ok", "corrected"].includes(view.state);
  $("state").textContent = view.item.is_unsure ? "unsure" : isChoice ? "decided" : view.state;
  $("state").className = isChoice ? "ok" : view.state;
  $("note").value = view.item.note ?? "";
  $("facts").replaceChildren(...view.item.facts.map(
    ([name, value]) => make("span", {}, make("b", {}, `${name} `), make("bdi", {}, value)),
  ));
  $("item").scrollTop = 0;
  item.draw();
}

const actions = {
  accept: () => item?.accept(),
  reject: () => view.kind === "tests" && item && decide({ reject: true }),
  unsure: () => view.kind === "tests" && item && decide({ unsure: true }),
  annotate: () => $("note").focus(),
  skip: () => ask("move", { to: "unchecked" }),
  back: () => ask("move", { to: "previous" }),
  forward: () => ask("move", { to: "next" }),
  undo: () => item?.undo() || ask("undo"),
  help: () => $("keys").showModal(),
  reopen: () => ask("open"),
};
const SHORTCUTS = new Map(Object.entries({
  Enter: "accept", Delete: "reject", "-": "reject", " ": "skip", PageUp: "back", PageDown: "forward", "?": "help",
  ".": "unsure", ";": "annotate",
}));

const isUndo = (event) => (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key.toLowerCase() === "z";

/** Whether a key did something. Any other is left to the browser, which types it into the search box. */
function press(event) {
  if (isStopped) return event.key === "Enter" && !event.repeat && actions.reopen();
  const isSearching = Boolean($("search").value.trim());
  if (!isUndo(event) && item?.press(event)) return true;
  const action = isUndo(event) ? "undo" : SHORTCUTS.get(event.key);
  if (!action || isSearching) return false;
  // A key that is held down may move through the items, but must not decide ones that nobody has seen.
  if (!event.repeat || ["skip", "back", "forward"].includes(action)) actions[action]();
  return true;
}

function replay(event) {
  if (press(event) || event.key.length > 1 || !(item instanceof Editor)) return;
  $("search").value += event.key;
  item.search();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isBrowsers = ((event.ctrlKey || event.metaKey) && !isUndo(event)) || key === "Tab" || /^F\d/.test(key);
  if (isBrowsers || event.isComposing || document.querySelector("dialog[open]")) return;
  if (target.matches("button") && (key === "Enter" || key === " ")) return;
  if (target.matches(".slot input, .argument textarea, #note")) {
    if (key !== "Enter" && key !== "Escape") return;
    event.preventDefault();
    target.blur();
    $("search").focus();
    return;
  }
  if (isBusy && !event.repeat) waitingKeys.push(event);
  if (isBusy || press(event)) event.preventDefault();
  else if (key.length === 1) $("search").focus();
});

for (const [id, action] of Object.entries(actions)) {
  $(id)?.addEventListener("click", (event) => {
    // Otherwise the next Enter would press this button again.
    event.currentTarget.blur();
    action();
  });
}
$("request").onkeydown = (event) => {
  if (event.key !== "/") return;
  event.preventDefault();
  event.stopPropagation();
  $("request").close();
};
$("keys").onclick = () => $("keys").close();
if (navigator.userAgent.includes("Mac")) {
  const macKeys = { reject: "-", back: "fn ↑", undo: "⌘ Z" };
  for (const [id, name] of Object.entries(macKeys)) $(id).lastChild.textContent = name;
}
actions.reopen();
