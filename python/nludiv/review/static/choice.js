// A test of a comparison. It shows two models' answers without their names, and asks which is right.

import { brief, showRequest } from "./calls.js";
import { $, choice, key, line, make } from "./dom.js";

const CHOICES = [
  ["1", "first", "The first is right"],
  ["2", "second", "The second is right"],
  ["B", "both", "Both are right"],
  ["N", "neither", "Neither is right"],
];

/** The parts of an answer, each as a line. */
function lines({ intent, slots, calls }) {
  if (calls) return brief(calls).split("\n");
  return [intent ?? "(no answer)", ...slots.map(({ name, value }) => `${name} = ${value}`)];
}

/** A line with the words marked that the other answer lacks. */
function compared(text, others) {
  const words = (one) => one.split(/([\s(),]+)/);
  const known = new Set(others.flatMap(words));
  const parts = words(text).map((word) => (known.has(word) || !word.trim() ? word : make("mark", {}, word)));
  return make("div", { dir: "auto" }, ...parts);
}

export class Choice {
  /** `edit` opens the usual editor in its place. */
  constructor({ item }, decide, edit) {
    Object.assign(this, { item, decide, edit });
    $("item").onmouseup = null;
  }

  take(name) {
    if (name === "neither") this.edit();
    else this.decide({ choice: name });
  }

  accept() {}

  undo() {
    return false;
  }

  /** Whether a key was for this test. */
  press({ key: name, repeat }) {
    const chosen = CHOICES.find(([shortcut], at) => [shortcut, String(at + 1)].includes(name.toUpperCase()));
    if (chosen && !repeat) this.take(chosen[1]);
    if (name === "/" && this.item.messages) showRequest(this.item);
    return Boolean(chosen) || name === "/";
  }

  draw() {
    const { item } = this;
    const both = item.answers.map(lines);
    $("before").replaceChildren(...(item.latest ?? item.before).map(line));
    $("text").className = item.text.length > 140 ? "long" : "";
    $("text").textContent = item.latest ? "" : item.text;
    for (const id of ["slots", "labels"]) $(id).replaceChildren();
    $("after").replaceChildren(make("div", { className: "rivals" }, ...both.map((own, at) => make(
      "section", { className: item.chosen[at] ? "chosen" : "", onclick: () => this.take(CHOICES[at][1]) },
      key(String(at + 1)), ...own.map((text) => compared(text, both[1 - at])),
    ))));
    $("question").textContent = "Which answer is right?";
    $("search").hidden = true;
    $("search").value = "";
    $("choices").replaceChildren(...CHOICES.map(
      ([shortcut, name, label]) => choice({ shortcut, label, take: () => this.take(name) }),
    ));
    $("hint").replaceChildren(...(item.messages ? [key("/"), " shows the whole request."] : []));
  }
}
