// Shows a translation as sentences and words, each tied to its place in the source.

import { byId, element } from "./dom.js";

const WITHHELD_IN_ENGLISH =
  "This goes through English, and the second step had no faithful translation. This is the English.";
export const WARNINGS = {
  length_limit: "This reached its length limit, and may be incomplete.",
  loop_stopped: "The model began to repeat itself, and was stopped.",
  number_changed: "The numbers differ from the source's.",
  low_confidence: "The model is unsure of this.",
  untranslated: "This was left untranslated.",
  omitted: "A part of this sentence may be missing from its translation.",
  withheld: "The model had no faithful translation, so this is the source.",
};

const [mirror, translation] = ["mirror", "translation"].map(byId);
// From a sentence's element in the translation: its element in the source, and its language pair.
export const sentenceFacts = new WeakMap();
// From a word's element, on either side: the elements that are aligned with it, itself included.
export const alignedWords = new WeakMap();

export function clearResult() {
  translation.replaceChildren();
  translation.classList.remove("stale");
  byId("copy").disabled = true;
}

// The result no longer belongs to the text. It stays, dimmed, until the next one starts.
export function markStale(text) {
  mirror.replaceChildren(text);
  translation.classList.add("stale");
  byId("copy").disabled = true;
}

export const isStale = () => translation.classList.contains("stale");

// A sentence may lie inside another, as a link's title does. Only the outer one is laid out.
function outermost(ranges) {
  const sorted = [...ranges].sort(
    (first, second) => first.source_start - second.source_start || second.source_end - first.source_end,
  );
  let [sourceEnd, targetEnd] = [0, 0];
  return sorted.filter((range) => {
    if (range.source_start < sourceEnd || range.target_start < targetEnd) return false;
    [sourceEnd, targetEnd] = [range.source_end, range.target_end];
    return true;
  });
}

// Returns the translation's new sentences.
export function appendPiece({ text, answer, pair }) {
  const sentences = outermost(answer.sentences ?? []);
  const words = answer.alignments ?? [];
  const source = layOut(text, "source", sentences, words);
  const target = layOut(answer.translatedText, "target", sentences, words);

  for (const alignment of words) {
    const group = [source, target].flatMap((side) => side.wordsOf.get(alignment) ?? []);
    for (const word of group) alignedWords.set(word, [...(alignedWords.get(word) ?? []), ...group]);
  }
  target.sentences.forEach((sentence, index) => {
    sentenceFacts.set(sentence, { source: source.sentences[index], pair });
  });
  for (const { warning, source_start } of answer.sentenceWarnings ?? []) {
    const index = sentences.findIndex((range) => source_start < range.source_end);
    const note = element("span", { className: "aside warning", lang: "en", dir: "ltr" });
    const isEnglish = warning === "withheld" && answer.models.length > 1 &&
      target.sentences[index]?.textContent !== source.sentences[index]?.textContent;
    note.append(isEnglish ? WITHHELD_IN_ENGLISH : (WARNINGS[warning] ?? warning));
    target.sentences[index]?.classList.add("warned");
    if (index < 0) target.fragment.append(note);
    else target.sentences[index].after(note);
  }

  // The mirror ends in a text node of all that is not translated yet.
  const rest = mirror.lastChild;
  rest.deleteData(0, text.length);
  rest.before(source.fragment);
  translation.append(target.fragment);
  translation.lang = pair.target;
  return target.sentences;
}

export function resultText() {
  const parts = Array.from(translation.childNodes).filter((node) => !node.matches?.(".aside"));
  return parts.map((node) => node.textContent).join("");
}

// One side of a piece. Each range has that side's `_start` and `_end`, which count code points.
function layOut(text, side, sentenceRanges, wordRanges) {
  const characters = Array.from(text);
  const bounds = (range) => [range[`${side}_start`], range[`${side}_end`]];
  const between = (start, end) => characters.slice(start, end).join("");
  const fragment = document.createDocumentFragment();
  const wordsOf = new Map();
  let position = 0;

  const sentences = sentenceRanges.map(bounds).map(([start, end]) => {
    const sentence = element("span", { className: "sentence" });
    const inside = wordRanges.filter((range) => bounds(range)[0] < end && start < bounds(range)[1]);
    // The text is cut wherever an alignment starts or ends.
    const cuts = [...new Set([start, end, ...inside.flatMap(bounds)])]
      .filter((cut) => start <= cut && cut <= end)
      .sort((first, second) => first - second);
    cuts.slice(1).forEach((to, index) => {
      const from = cuts[index];
      const covering = inside.filter((range) => bounds(range)[0] <= from && to <= bounds(range)[1]);
      const word = element("span", { className: covering.length ? "word" : "" }, between(from, to));
      for (const range of covering) wordsOf.set(range, [...(wordsOf.get(range) ?? []), word]);
      sentence.append(word);
    });
    fragment.append(between(position, start), sentence);
    position = end;
    return sentence;
  });
  fragment.append(between(position));
  return { fragment, sentences, wordsOf };
}
