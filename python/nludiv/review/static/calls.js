// A test of tool calls. Each value stays JSON text, since JavaScript would round a long number.

import { $, key, line, make } from "./dom.js";
import { Editor, confirmNew } from "./editor.js";

const NO_CALL = "no_call";
const TYPES = { '"': "string", "{": "object", "[": "list", t: "boolean", f: "boolean", n: "null" };

const typeOf = (json) => (json ? TYPES[json[0]] ?? "number" : "");

/** What was typed, as JSON. It becomes a string if it is not valid JSON, or if the schema wants a string. */
function asJson(typed, schemaType) {
  if (!typed) return "";
  try {
    const value = JSON.parse(typed);
    if (schemaType !== "string" || value === null || typeof value === "string") return typed;
  } catch {
    // A string may be typed without its quotation marks.
  }
  return JSON.stringify(typed);
}

/** Calls as JSON. An argument without a name stands for all of `arguments`. Empty ones are left out. */
function spelled(calls) {
  const one = ({ name, args, free }) => {
    const members = args.filter(({ json }) => json).map(({ name, json }) => `${JSON.stringify(name)}:${json}`);
    const given = args[0]?.name === null ? args[0].json || "{}" : `{${members.join(",")}}`;
    const marked = free.length ? `,"free":${JSON.stringify(free)}` : "";
    return `{"name":${JSON.stringify(name)},"arguments":${given}${marked}}`;
  };
  return `[${calls.map(one).join(",")}]`;
}

/** Calls on one line each, as in `pay(amount: 5)`. */
export function brief(calls) {
  const given = (args) => args.map(({ name, json }) => (name === null ? json : `${name}: ${json}`)).join(", ");
  return calls.map(({ name, args }) => `${name}(${given(args)})`).join("\n") || NO_CALL;
}

/** Opens the whole request of a test. */
export function showRequest({ messages, tools }) {
  const described = (tool) => [make("h3", {}, tool.name), make("p", {}, tool.description), make("pre", {}, tool.schema)];
  $("messages").replaceChildren(...messages.map(line));
  $("tools").replaceChildren(...(tools.length ? tools.flatMap(described) : [make("p", {}, "The log does not have the tools.")]));
  $("request").showModal();
  $("messages").scrollTop = $("messages").scrollHeight;
}

/**
 * The selection is a `call` and perhaps one of its arguments, `arg`, both by position. With `adding`, the list
 * offers a further "call" or "argument".
 */
export class Calls extends Editor {
  constructor({ item }, decide) {
    super(item, { calls: item.calls, others: item.also_right }, decide);
    $("item").onmouseup = null;
  }

  /** The position of the call that a choice is about. */
  get current() {
    return this.selection?.call ?? 0;
  }

  tool(name) {
    return this.item.tools.find((tool) => tool.name === name);
  }

  names() {
    const { suggested, tools, suggestions } = this.item;
    const call = this.labels.calls[this.current];
    if (this.selection?.adding === "argument") {
      return Object.keys(this.tool(call.name)?.types ?? {}).filter((name) => !call.args.some((arg) => arg.name === name));
    }
    const offered = tools.length ? tools.map((tool) => tool.name) : suggestions.filter((name) => name !== NO_CALL);
    const ranked = [...offered.filter((name) => name === suggested), ...offered];
    return this.selection?.adding ? ranked : [NO_CALL, ...ranked];
  }

  take({ name, isNew }) {
    const [{ calls }, at, adding] = [this.labels, this.current, this.selection?.adding];
    const isListed = adding === "argument" ? Boolean(this.tool(calls[at].name)) : true;
    if (isNew && isListed) {
      confirmNew(adding === "argument" ? "argument" : "tool", name, "It was not on offer.", () => this.take({ name }));
    } else if (adding === "argument") {
      this.changeCall(at, { args: [...calls[at].args, { name, json: "" }] });
      this.edit(at, calls[at].args.length);
    } else if (name === NO_CALL) {
      this.change({ calls: [] });
    } else {
      const place = adding ? calls.length : at;
      this.change({ calls: calls.toSpliced(place, 1, this.callOf(name, calls[place])) });
    }
  }

  /** A call of a tool. It keeps the arguments that the tool takes, and has a place for each that it needs. */
  callOf(name, before = { args: [], free: [] }) {
    const tool = this.tool(name);
    const kept = before.args.filter((arg) => !tool || Object.hasOwn(tool.types, arg.name));
    const needed = (tool?.required ?? []).filter((needs) => !kept.some((arg) => arg.name === needs));
    const args = [...kept, ...needed.map((needs) => ({ name: needs, json: "" }))];
    return { name, args, free: before.free.filter((free) => kept.some((arg) => arg.name === free.split(".")[0])) };
  }

  changeCall(at, parts) {
    this.change({ calls: this.labels.calls.with(at, { ...this.labels.calls[at], ...parts }) });
  }

  edit(call, arg) {
    const box = $("calls").children[call].querySelectorAll("textarea")[arg];
    box.focus();
    box.select();
  }

  toggleFree(call, arg) {
    const { args, free } = this.labels.calls[call];
    const { name } = args[arg];
    if (name !== null) this.changeCall(call, { free: free.includes(name) ? free.filter((own) => own !== name) : [...free, name] });
  }

  remove(call, arg) {
    const { calls } = this.labels;
    if (arg === undefined) return this.change({ calls: calls.toSpliced(call, 1) });
    const { args, free } = calls[call];
    this.changeCall(call, { args: args.toSpliced(arg, 1), free: free.filter((name) => name !== args[arg].name) });
  }

  /** Adds a second right answer: the edited calls or, if nothing was edited, the model's failed answer. */
  addRightAnswer() {
    const { calls, others } = this.labels;
    const isEdited = spelled(calls) !== spelled(this.item.calls);
    const answer = isEdited ? calls : this.item.answer;
    if (!answer || others.some((other) => spelled(other) === spelled(answer))) return;
    this.change({ calls: this.item.calls, others: [...others, answer] });
  }

  accept() {
    this.decide({ calls: spelled(this.labels.calls), also_right: this.labels.others.map(spelled) });
  }

  move(step) {
    const places = this.labels.calls.flatMap(({ args }, call) => [{ call }, ...args.map((_, arg) => ({ call, arg }))]);
    const at = places.findIndex(({ call, arg }) => call === this.selection?.call && arg === this.selection?.arg);
    this.select(places.at(at < 0 ? Math.min(step, 0) : (at + step) % places.length) ?? null);
    this.draw();
  }

  pressOther({ key: name, repeat }) {
    const { call, arg, adding } = this.selection ?? {};
    if (name === "ArrowLeft" || name === "ArrowRight") {
      this.move(name === "ArrowRight" ? 1 : -1);
    } else if (name === "/") {
      showRequest(this.item);
    } else if (name === "+") {
      this.addRightAnswer();
    } else if (name === "," || name === "=") {
      const canAdd = name === "," || this.labels.calls.length;
      if (canAdd) this.select({ call: this.current, adding: name === "," ? "call" : "argument" });
      this.draw();
    } else if (name === "*") {
      if (arg !== undefined) this.toggleFree(call, arg);
    } else if (this.selection && ["Delete", "Backspace", "-"].includes(name)) {
      if (!repeat && !adding) this.remove(call, arg);
    } else if (this.selection && name === "Enter") {
      if (arg !== undefined) this.edit(call, arg);
    } else {
      return false;
    }
    return true;
  }

  draw() {
    const { item, labels } = this;
    const none = item.has_failed ? "The model gave no answer. Choose a tool, or accept no_call." : "The model calls no tool.";
    $("calls").replaceChildren(...(labels.calls.length
      ? labels.calls.map((call, at) => this.callBox(call, at))
      : [make("div", { className: "call" }, make("b", {}, NO_CALL), make("small", {}, none))]));
    const answerRow = (title, calls, button) => make(
      "div", { className: "answer" }, make("small", {}, title), make("code", { dir: "auto" }, brief(calls)), button,
    );
    const drop = (at) => make("button", { onclick: () => this.change({ others: labels.others.toSpliced(at, 1) }), ariaLabel: "Remove this answer" }, "✕");
    const isOpen = item.answer && !labels.others.some((other) => spelled(other) === spelled(item.answer));
    const accept = make("button", { onclick: () => this.addRightAnswer() }, "Also right ", key("+"));
    $("answers").replaceChildren(
      ...labels.others.map((other, at) => answerRow("also right", other, drop(at))),
      ...(isOpen ? [answerRow("the model's", item.answer, accept)] : []),
    );
    $("before").replaceChildren(...item.latest.map(line));
    $("after").replaceChildren(...item.after.map(line));
    for (const id of ["text", "labels", "slots"]) $(id).replaceChildren();
    // Not every browser sizes a box to its text.
    for (const box of $("calls").querySelectorAll("textarea")) box.style.minHeight = `${box.scrollHeight + 2}px`;
    this.drawChoices();
    $("search").focus({ preventScroll: true });
  }

  callBox({ name, args }, call) {
    const isSelected = this.selection?.call === call && this.selection.arg === undefined && !this.selection.adding;
    const title = make("b", { dir: "auto", className: isSelected ? "selected" : "" }, name);
    return make("div", { className: "call" }, title, ...args.map((_, arg) => this.argumentRow(call, arg)));
  }

  argumentRow(call, arg) {
    const { name: tool, args, free } = this.labels.calls[call];
    const { name, json } = args[arg];
    const schemaType = this.tool(tool)?.types[name];
    const type = make("small", {}, typeOf(json));
    const box = make("textarea", { value: json, rows: 1, dir: "auto", placeholder: schemaType ?? "", ariaLabel: `Value of ${name}` });
    box.onfocus = () => {
      this.select(null);
      $("calls").querySelector(".selected")?.classList.remove("selected");
    };
    let isFirstKey = true;
    box.oninput = () => {
      if (isFirstKey) this.earlier.push(this.labels);
      isFirstKey = false;
      const [now, typed] = [this.labels.calls[call], asJson(box.value.trim(), schemaType)];
      const calls = this.labels.calls.with(call, { ...now, args: now.args.with(arg, { name, json: typed }) });
      this.labels = { ...this.labels, calls };
      type.textContent = typeOf(typed);
      this.drawChoices();
    };
    box.onblur = () => { box.value = this.labels.calls[call]?.args[arg]?.json ?? ""; };
    const isFree = free.includes(name);
    const toggle = make("button", { onclick: () => this.toggleFree(call, arg), tabIndex: -1, ariaPressed: String(isFree) }, "free");
    const remove = make("button", { onclick: () => this.remove(call, arg), tabIndex: -1, ariaLabel: `Remove ${name}` }, "✕");
    const isSelected = this.selection?.call === call && this.selection.arg === arg;
    const className = `argument${isSelected ? " selected" : ""}`;
    return make("div", { className }, make("span", { dir: "auto" }, name ?? "(no JSON)"), type, box, toggle, remove);
  }

  drawChoices() {
    const adding = this.selection?.adding;
    const questions = { call: "Which tool is called too?", argument: "Which argument is missing?" };
    $("question").textContent = questions[adding] ?? "Another tool?";
    $("search").placeholder = `Type to search the ${adding === "argument" ? "arguments" : "tools"}`;
    const own = this.labels.calls[this.current]?.name ?? NO_CALL;
    this.drawList(new Map(adding ? [] : [[this.item.suggested, "suggested"], [own, "✓"]]));
    $("hint").replaceChildren(...(this.selection && !adding
      ? [key("Enter"), " edit · ", key("*"), " free · ", key("Del"), " remove · ", key("Esc")]
      : [key("/"), " the whole request · ", key("→"), " select · ", key("="), " add an argument · ", key(","), " add a call · ", key("+"), " both are right"]));
  }
}
