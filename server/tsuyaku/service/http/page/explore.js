// Exploring a translation, by pointer or keyboard: aligned words, and a sentence's alternatives.

import { call, report } from "./api.js";
import { announce, byId, element, showError } from "./dom.js";
import { alignedWords, isStale, sentenceFacts } from "./result.js";

const ALTERNATIVES = 3;

const translation = byId("translation");
let pending = new AbortController();
const choices = new Map(); // the alternatives in use, by their source sentences and languages

function markOnly(className, elements) {
  for (const old of document.querySelectorAll(`.${className}`)) old.classList.remove(className);
  for (const each of elements) each.classList.add(className);
}

function highlight(word) {
  markOnly("aligned", (!isStale() && alignedWords.get(word)) || []);
}

export function closeAlternatives() {
  pending.abort();
  translation.querySelector(".alternatives")?.remove();
  markOnly("chosen", []);
}

// Lists them right under their sentence.
export async function openAlternatives(sentence) {
  closeAlternatives();
  showError("alternatives", "");
  pending = new AbortController();
  const { source, pair } = sentenceFacts.get(sentence);
  if (translation.querySelectorAll(".sentence").length > 1) markOnly("chosen", [sentence, source]);
  const heading = element("p", { lang: "en" }, "Looking for alternatives…");
  const list = element("div", { className: "aside alternatives" }, heading);
  let last = sentence; // then its warnings, and the space after it
  while (last.nextSibling?.matches?.(".warning") || /^ *$/.test(last.nextSibling?.data)) {
    last = last.nextSibling;
  }
  last.after(list);

  try {
    const fields = { q: source.textContent, ...pair, alternatives: ALTERNATIVES };
    const answer = await call("translate", fields, pending.signal);
    const texts = new Set([answer.translatedText, ...answer.alternatives]);
    texts.delete(sentence.textContent);
    heading.textContent = texts.size ? "Alternatives" : "There are no alternatives.";
    for (const text of [...texts].slice(0, ALTERNATIVES)) {
      list.append(element("button", { onclick: (event) => adopt(sentence, event.target) }, text));
    }
  } catch (error) {
    list.remove();
    report("alternatives", error);
  }
}

// The alternative and the sentence change places.
function adopt(sentence, button) {
  if (isStale()) return;
  const text = button.textContent;
  button.textContent = sentence.textContent;
  choices.set(choiceKey(sentence), text);
  show(sentence, text);
}

function choiceKey(sentence) {
  const { source, pair } = sentenceFacts.get(sentence);
  return JSON.stringify([source.textContent, pair.target]);
}

export function restoreChoice(sentence) {
  if (choices.has(choiceKey(sentence))) show(sentence, choices.get(choiceKey(sentence)));
}

function show(sentence, text) {
  const facts = sentenceFacts.get(sentence);
  // Alignments and warnings are those of the first translation, and come back with it.
  facts.first ??= { text: sentence.textContent, nodes: [...sentence.childNodes] };
  const isFirst = text === facts.first.text;
  sentence.replaceChildren(
    ...(isFirst ? facts.first.nodes : [element("span", { className: "word" }, text)]),
  );
  let note = sentence.nextSibling;
  sentence.classList.toggle("warned", isFirst && Boolean(note?.matches?.(".warning")));
  for (; note?.matches?.(".warning"); note = note.nextSibling) note.hidden = !isFirst;
}

const currentWord = () => translation.querySelector(".current");

function moveTo(word) {
  if (!word) return;
  markOnly("current", [word]);
  highlight(word);
  word.scrollIntoView({ block: "nearest" });
  const sources = new Set(alignedWords.get(word)?.filter((each) => !translation.contains(each)));
  announce([word, ...sources].map((each) => each.textContent).join(", "));
}

// The element that many places after `current`, or the first if there is no current one.
function neighbour(selector, current, step) {
  const all = Array.from(translation.querySelectorAll(selector));
  return all[current ? all.indexOf(current) + step : 0];
}

function onKey(event) {
  if (event.key === "Escape") {
    closeAlternatives();
    return translation.focus();
  }
  if (event.target !== translation || isStale() || event.altKey || event.metaKey) return;
  const word = currentWord();
  const sentence = word?.closest(".sentence");
  const forward = getComputedStyle(translation).direction === "rtl" ? "ArrowLeft" : "ArrowRight";
  if (event.key === "ArrowLeft" || event.key === "ArrowRight") {
    moveTo(neighbour(".word", word, event.key === forward ? 1 : -1));
  } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    const next = neighbour(".sentence", sentence, event.key === "ArrowDown" ? 1 : -1);
    moveTo(next?.querySelector(".word") ?? next?.firstChild);
  } else if (event.key === "Enter") {
    toggleAlternatives(sentence ?? neighbour(".sentence"));
  } else {
    return;
  }
  event.preventDefault();
}

function toggleAlternatives(sentence) {
  if (!sentence || isStale()) return;
  if (sentence.matches(".chosen")) closeAlternatives();
  else openAlternatives(sentence);
}

function onPointer({ clientX, clientY }) {
  // The source's words lie under the textarea, so they are never an event's target.
  highlight(document.elementsFromPoint(clientX, clientY).find((each) => alignedWords.has(each)));
}

document.addEventListener("pointermove", onPointer);
document.addEventListener("pointerdown", onPointer);
translation.addEventListener("keydown", onKey);
translation.addEventListener("click", ({ target }) => {
  if (getSelection().isCollapsed) toggleAlternatives(target.closest(".sentence"));
});
