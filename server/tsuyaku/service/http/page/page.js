// Starts the page, and translates the text whenever it or the languages change.

import { askForKey, call, report, useKey } from "./api.js";
import { announce, byId, showError } from "./dom.js";
import { closeAlternatives, openAlternatives, restoreChoice } from "./explore.js";
import { offerFiles } from "./files.js";
import {
  AUTO, chosenPair, isSameLanguage, offerLanguages, showDetected, swapLanguages,
} from "./languages.js";
import { cutIntoPieces, translatePieces } from "./pieces.js";
import { appendPiece, clearResult, markStale, resultText } from "./result.js";

const PAUSE_MILLISECONDS = 250;
const COPIED_MILLISECONDS = 1500;
const SAME_LANGUAGE = "The text is in this language already. Choose another to translate it into.";

const [source, translation, progress, copyButton] =
  ["source", "translation", "progress", "copy"].map(byId);
let pending = new AbortController();
let pause;

function stop() {
  pending.abort();
  clearTimeout(pause);
  showBusy(false);
  markStale(source.value);
  byId("hint").textContent = "";
}

function showBusy(busy) {
  translation.ariaBusy = String(busy);
  progress.hidden = !busy;
  progress.removeAttribute("value");
}

async function translate() {
  stop();
  const pair = chosenPair();
  if (!pair.target) return; // `start` calls again, once the languages have come
  source.lang = byId("mirror").lang = pair.source === AUTO ? "" : pair.source;
  if (!source.value.trim()) {
    showError("text", "");
    showDetected(null);
    closeAlternatives();
    return clearResult();
  }
  pending = new AbortController();
  const { signal } = pending;
  showBusy(true);
  let done = 0;
  try {
    const pieces = await cutIntoPieces(source.value, pair, signal);
    let usesModel = false;
    for await (const piece of translatePieces(pieces, pair.target, signal)) {
      if (done === 0) {
        closeAlternatives();
        clearResult();
        showError("text", "");
      }
      if (!usesModel) showDetected(piece.answer.detectedLanguage?.language ?? piece.pair.source);
      usesModel ||= piece.answer.models?.length > 0;
      appendPiece(piece).forEach(restoreChoice);
      progress.value = ++done / pieces.length;
    }
    if (!usesModel && isSameLanguage()) byId("hint").textContent = SAME_LANGUAGE;
    finish();
  } catch (error) {
    if (signal.aborted) return;
    pending.abort(); // the pieces after the one that failed
    if (done === 0) showDetected(null);
    if (done > 0) error.message = `The translation is incomplete. ${error.message}`;
    report("text", error);
  }
  showBusy(false);
}

function finish() {
  copyButton.disabled = false;
  const sentences = translation.querySelectorAll(".sentence");
  announce(sentences.length > 1 ? `${sentences.length} sentences translated.` : resultText());
  if (sentences.length === 1) openAlternatives(sentences[0]);
}

// A phone's keyboard also composes words of alphabets, though they are final as typed.
function isHalfTyped({ isComposing, data }) {
  return isComposing && !(matchMedia("(pointer: coarse)").matches && /^\p{Cased}+$/u.test(data));
}

function onInput(event) {
  stop();
  if (!isHalfTyped(event)) pause = setTimeout(translate, PAUSE_MILLISECONDS);
}

async function copy() {
  const text = resultText();
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Over plain HTTP, only localhost has that API.
    const write = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", write, { once: true });
    document.execCommand("copy");
  }
  copyButton.textContent = "Copied";
  setTimeout(() => (copyButton.textContent = "Copy"), COPIED_MILLISECONDS);
}

function swap() {
  const isCurrent = !copyButton.disabled;
  if (source.value.trim() && !isCurrent) return; // its text would get the wrong language
  if (isCurrent) source.value = resultText();
  swapLanguages();
  translate();
}

async function tryKey() {
  useKey(byId("key").value);
  await call("translate", { q: "", ...chosenPair() });
  byId("key-form").hidden = true;
  source.focus();
  translate();
}

async function start() {
  markStale(source.value); // a browser may have restored the text
  const settings = await call("frontend/settings");
  offerLanguages(await call("languages"), translate);
  if (settings.filesTranslation) offerFiles(settings);
  if (settings.keyRequired) askForKey();
  else translate();
}

source.addEventListener("input", onInput);
source.addEventListener("compositionend", onInput);
copyButton.addEventListener("click", () => copy().catch((error) => report("text", error)));
byId("swap").addEventListener("click", swap);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  tryKey().catch((error) => report("key", error));
});
start().catch((error) => report("start", error));
