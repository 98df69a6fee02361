// A test, whose intent and slots can be changed before it is accepted.

import { $, key, line, make } from "./dom.js";
import { Editor, confirmNew } from "./editor.js";
import { marked, moved, overlap, selectedByMouse, units } from "./spans.js";

const HUES = 6;
/** In place of a selection, for a slot whose value is not in the text. */
const NO_SPAN = { start: null, end: null };

export class Test extends Editor {
  constructor({ item, intents, slot_names }, decide) {
    super(item, { intent: item.intent, slots: item.slots }, decide);
    Object.assign(this, { intents, slotNames: slot_names });
    $("item").onmouseup = ({ altKey, target }) => {
      if (target.closest("#slots")) return;
      const found = selectedByMouse($("text"), this.units(altKey));
      // Other text, such as an id, can be selected to be copied.
      if (!found && !getSelection().isCollapsed) return;
      this.select(found);
      this.draw();
    };
  }

  units(isByCharacter) {
    return units(this.item.text, this.labels.slots, isByCharacter ? "grapheme" : "word");
  }

  selectedText() {
    return [...this.item.text].slice(this.selection.start, this.selection.end).join("");
  }

  /** The intents on offer or, with a selection, the slot names. The likeliest come first. */
  names() {
    const own = this.labels.slots.map((slot) => slot.name);
    return this.selection
      ? [...(this.intents[this.labels.intent] ?? []), ...own, ...this.slotNames]
      : [...this.item.suggestions, ...Object.keys(this.intents)];
  }

  take({ name, isNew }) {
    if (isNew) {
      const kind = this.selection ? "slot name" : "intent";
      confirmNew(kind, name, `No test has this ${kind} yet.`, () => this.take({ name }));
    } else if (!this.selection) {
      this.change({ intent: name });
    } else if (this.selection === NO_SPAN) {
      this.change({ slots: [...this.labels.slots, { name, value: "", ...NO_SPAN }] });
      $("slots").lastChild.querySelector("input").focus();
    } else {
      const { start, end } = this.selection;
      const same = this.labels.slots.find((slot) => slot.start === start && slot.end === end);
      const slot = same?.name === name ? same : { name, value: this.selectedText(), start, end };
      const place = (one) => one.start ?? this.item.text.length;
      // A value that occurs twice in the text has no span until the reviewer marks one occurrence.
      const others = this.unselectedSlots();
      const unplaced = others.find((one) => one.start === null && one.name === name && one.value.toLowerCase() === slot.value.toLowerCase());
      this.change({ slots: [...others.filter((one) => one !== unplaced), slot].sort((a, b) => place(a) - place(b)) });
    }
  }

  unselectedSlots() {
    return this.labels.slots.filter((slot) => !overlap(slot, this.selection));
  }

  accept() {
    this.decide({ intent: this.labels.intent, slots: this.labels.slots.filter((slot) => slot.value) });
  }

  pressOther({ key: name, shiftKey, altKey, repeat }) {
    if (name === "ArrowLeft" || name === "ArrowRight") {
      const isForward = (name === "ArrowRight") === $("text").matches(":dir(ltr)");
      const from = this.selection === NO_SPAN ? null : this.selection;
      this.select(moved(from, this.units(altKey), isForward, shiftKey));
      this.draw();
    } else if (name === "=") {
      this.select(NO_SPAN);
      this.draw();
    } else if (this.selection && ["Delete", "Backspace", "-"].includes(name)) {
      if (!repeat) this.change({ slots: this.unselectedSlots() });
    } else {
      // Words that are selected wait for a name, so Enter must not accept the test without it.
      return Boolean(this.selection) && name === "Enter";
    }
    return true;
  }

  hue(name) {
    const names = [...new Set([...this.item.slots, ...this.labels.slots].map((slot) => slot.name))];
    return `hue${names.indexOf(name) % HUES}`;
  }

  draw() {
    const { item, labels } = this;
    $("before").replaceChildren(...item.before.map(line));
    $("after").replaceChildren(...item.after.map(line));
    $("text").className = item.text.length > 140 ? "long" : "";
    $("text").replaceChildren(...marked(item.text, labels.slots, this.selection, (name) => this.hue(name)));
    $("labels").replaceChildren(make("span", {}, "Intent"), make(
      "span", {},
      make("b", { id: "intent", dir: "auto" }, labels.intent ?? "–"),
      labels.intent !== item.intent && make("del", { dir: "auto" }, item.intent),
    ));
    $("slots").replaceChildren(...labels.slots.map((slot, at) => this.slotRow(slot, at)));
    $("labels").scrollIntoView({ block: "nearest" });
    this.drawChoices();
    $("search").focus({ preventScroll: true });
  }

  slotRow({ name, value, start }, at) {
    const input = make("input", { value, dir: "auto", placeholder: "Type the value", ariaLabel: `Value of ${name}` });
    input.oninput = () => {
      const slots = this.labels.slots.with(at, { ...this.labels.slots[at], value: input.value.trim() });
      this.labels = { ...this.labels, slots };
      this.drawChoices();
    };
    input.title = start === null ? "This value is not in the text" : "";
    const onclick = () => this.change({ slots: this.labels.slots.toSpliced(at, 1) });
    const remove = make("button", { onclick, ariaLabel: `Remove ${name}` }, "✕");
    return make("div", { className: `slot ${this.hue(name)}` }, make("b", { dir: "auto" }, name), input, remove);
  }

  drawChoices() {
    const { item, labels, selection } = this;
    $("question").replaceChildren(...(selection?.anchor
      ? ["Which slot is “", make("bdi", {}, this.selectedText()), "”?"]
      : [selection ? "Which slot is missing?" : "Another intent?"]));
    $("search").placeholder = `Type to search the ${selection ? "slot names" : "intents"}`;
    this.drawList(new Map(selection ? [] : [[item.suggested, "suggested"], [labels.intent, "✓"]]));
    $("hint").replaceChildren(...(selection
      ? [key("Shift"), " ", key("→"), " more words · ", key("Del"), " no slot · ", key("Esc")]
      : [key("←"), " ", key("→"), " or the mouse select words for a slot."]));
  }
}
