// What the editors of tests share: labels that change until they are accepted, and a list that can be searched.

import { $, choice, make } from "./dom.js";

const plain = (name) => name.toLowerCase().replace(/[\s_./-]+/g, " ").trim();

/** The names that hold every word of a query: an equal one first, then those in which it starts a word. */
function matching(names, query) {
  const wanted = plain(query);
  const rank = (name) => (name === query ? 0 : plain(name) === wanted ? 1 : ` ${plain(name)}`.includes(` ${wanted}`) ? 2 : 3);
  const found = names.filter((name) => wanted.split(" ").every((word) => plain(name).includes(word)));
  return found.sort((a, b) => rank(a) - rank(b));
}

/** Asks before a new name is created. Enter declines, so that a typo followed by Enter creates nothing. */
export function confirmNew(kind, name, why, create) {
  const dialog = $("confirm");
  dialog.querySelector("h2").replaceChildren(`Create the ${kind} “`, make("bdi", {}, name), "”?");
  dialog.querySelector("p").textContent = why;
  const [no, yes] = dialog.querySelectorAll("button");
  yes.onclick = (event) => {
    event.preventDefault();
    dialog.close();
    create();
  };
  dialog.onkeydown = (event) => {
    if (event.key.toLowerCase() === "y") yes.onclick(event);
    event.stopPropagation();
  };
  dialog.showModal();
  no.focus();
}

/** A subclass gives `names`, `take`, `pressOther`, `accept`, `draw` and `drawChoices`. */
export class Editor {
  constructor(item, labels, decide) {
    Object.assign(this, { item, labels, decide, first: JSON.stringify(labels), earlier: [] });
    this.select(null);
    $("search").oninput = () => this.search();
  }

  get query() {
    return $("search").value.trim();
  }

  select(selection) {
    this.selection = selection;
    this.highlighted = -1;
    $("search").value = "";
  }

  search() {
    this.highlighted = this.query ? 0 : -1;
    this.drawChoices();
  }

  choices() {
    const names = [...new Set(this.names())];
    if (!this.query) return names.map((name) => ({ name }));
    const found = matching(names, this.query).map((name) => ({ name }));
    return names.includes(this.query) ? found : [...found, { name: this.query, isNew: true }];
  }

  change(labels) {
    this.earlier.push(this.labels);
    this.labels = { ...this.labels, ...labels };
    this.select(null);
    this.draw();
  }

  /** Takes back a change that is not saved yet, if there is one. */
  undo() {
    if (!this.earlier.length) return false;
    this.labels = this.earlier.pop();
    this.select(null);
    this.draw();
    return true;
  }

  /** Whether a key was for this test. */
  press(event) {
    const name = event.key;
    if (name === "ArrowUp" || name === "ArrowDown") {
      const next = this.highlighted + (name === "ArrowUp" ? -1 : 1);
      this.highlighted = Math.max(this.query ? 0 : -1, Math.min(next, this.choices().length - 1));
      this.drawChoices();
    } else if (name === "Enter" && this.highlighted >= 0) {
      if (!event.repeat) this.take(this.choices()[this.highlighted]);
    } else if (name === "Escape") {
      this.select(this.query ? this.selection : null);
      this.draw();
    } else if (this.query) {
      return false;
    } else if (/^[1-9]$/.test(name)) {
      const chosen = this.choices()[name - 1];
      if (chosen) this.take(chosen);
    } else {
      return this.pressOther(event);
    }
    return true;
  }

  /** Draws the list. `notes` has a remark for some of the names. */
  drawList(notes) {
    const isChanged = JSON.stringify(this.labels) !== this.first;
    $("accept").firstChild.textContent = isChanged ? "Save the correction" : "Accept";
    $("search").hidden = $("accept").hidden = $("accept").disabled = false;
    $("choices").replaceChildren(...this.choices().map((one, at) => choice({
      shortcut: !this.query && at < 9 && String(at + 1),
      label: make("bdi", {}, one.name),
      note: one.isNew ? "create…" : notes.get(one.name),
      isSelected: at === this.highlighted,
      take: () => this.take(one),
    })));
    // On a narrow screen the choices are below the test, which must stay in view until one is highlighted.
    if (this.highlighted < 0) $("choices").scrollTop = 0;
    else $("choices").children[this.highlighted]?.scrollIntoView({ block: "nearest" });
  }
}
