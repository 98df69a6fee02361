// Selecting part of a text. Every position counts code points, as nludiv's slots do, and not UTF-16 units.

import { make } from "./dom.js";

const length = (text) => [...text].length;

/** The words or graphemes of a text, as {start, end}. They skip white space and split at slot edges. */
export function units(text, slots, granularity) {
  const edges = slots.flatMap((slot) => [slot.start, slot.end]).sort((a, b) => a - b);
  const found = [];
  let start = 0;
  for (const { segment } of new Intl.Segmenter(undefined, { granularity }).segment(text)) {
    const last = start + length(segment);
    for (const end of [...edges, last]) {
      if (end <= start || end > last) continue;
      if (segment.trim()) found.push({ start, end });
      start = end;
    }
  }
  return found;
}

export const overlap = (a, b) => a.start !== null && a.start < b.end && b.start < a.end;

/** The selection after an arrow key. Its `anchor` is the end that stays while it is extended. */
export function moved(selection, all, isForward, isExtending) {
  const from = (unit) => unit && { ...unit, anchor: unit };
  if (!selection) return from(all.at(isForward ? 0 : -1)) ?? null;
  const next = all.find((unit) => unit.end > selection.end);
  const previous = all.findLast((unit) => unit.start < selection.start);
  if (!isExtending) return from(isForward ? next : previous) ?? selection;
  const { start, end, anchor } = selection;
  const inner = all.filter((unit) => overlap(unit, selection));
  if (isForward && start < anchor.start && inner.length > 1) return { ...selection, start: inner[1].start };
  if (!isForward && end > anchor.end && inner.length > 1) return { ...selection, end: inner.at(-2).end };
  return isForward ? { ...selection, end: next?.end ?? end } : { ...selection, start: previous?.start ?? start };
}

/** The units that the mouse has selected or clicked in an element, as one selection, or null. */
export function selectedByMouse(element, all) {
  const selection = getSelection();
  if (!selection.rangeCount || !selection.getRangeAt(0).intersectsNode(element)) return null;
  const range = selection.getRangeAt(0);
  const position = (node, offset) => {
    const before = new Range();
    before.selectNodeContents(element);
    if (before.comparePoint(node, offset) <= 0) before.setEnd(node, offset);
    return length(before.toString());
  };
  const start = position(range.startContainer, range.startOffset);
  const end = position(range.endContainer, range.endOffset);
  const touched = start < end
    ? all.filter((unit) => overlap(unit, { start, end }))
    : all.filter((unit) => unit.start <= start && start <= unit.end).slice(-1);
  return touched.length ? { start: touched[0].start, end: touched.at(-1).end, anchor: touched[0] } : null;
}

/** A text as nodes, with its slots and the selection marked. Of slots that overlap, the first is shown. */
export function marked(text, slots, selection, hue) {
  const points = [...text];
  const part = (start, end) => points.slice(start, end).join("");
  const pieces = (start, end) => {
    if (!selection || !overlap(selection, { start, end })) return [part(start, end)];
    const [from, to] = [Math.max(start, selection.start), Math.min(end, selection.end)];
    return [part(start, from), make("span", { className: "selected" }, part(from, to)), part(to, end)];
  };
  const nodes = [];
  let done = 0;
  for (const slot of slots) {
    if (slot.start === null || slot.start < done) continue;
    const mark = make("mark", { className: hue(slot.name) }, ...pieces(slot.start, slot.end));
    mark.dataset.name = slot.name;
    nodes.push(...pieces(done, slot.start), mark);
    done = slot.end;
  }
  return [...nodes, ...pieces(done, points.length)];
}
