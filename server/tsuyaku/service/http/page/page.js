// Text reaches the page through textContent alone, so markup in it stays text.

const PAUSE_MILLISECONDS = 250;
const WARNINGS = {
  length_limit: "The translation reached its length limit, and may be incomplete.",
  loop_stopped: "The model began to repeat itself, and was stopped.",
  number_changed: "The numbers differ from those of the source.",
  low_confidence: "The model is unsure of this translation.",
};

const byId = (id) => document.getElementById(id);
const [from, to, source, mirror, translation] =
  ["from", "to", "source", "mirror", "translation"].map(byId);
const alignmentsOf = new WeakMap(); // a word's element, to the alignments that cover it
let languages = [];
let pending = new AbortController();
let pause;

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

async function post(route, body, signal) {
  const response = await fetch(route, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ ...body, api_key: byId("key").value }),
    signal,
  });
  if (response.status === 401) byId("key-form").hidden = false;
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  byId("error").textContent = "";
  return answer;
}

function showError(error) {
  if (error.name === "AbortError") return;
  show(source.value, {});
  byId("error").textContent = error.message;
}

function offer(select, codes) {
  const chosen = select.value;
  const name = (code) => languages.find((language) => language.code === code).name;
  select.replaceChildren(...codes.map((code) => new Option(name(code), code)));
  if (codes.includes(chosen)) select.value = chosen;
}

function chooseSource() {
  offer(to, languages.find((language) => language.code === from.value).targets);
  translate();
}

function loadLanguages() {
  post("languages", {}).then((answer) => {
    languages = answer;
    offer(from, languages.filter(({ targets }) => targets.length).map(({ code }) => code));
    chooseSource();
  }, showError);
}

function translate() {
  pending.abort();
  pending = new AbortController();
  const q = source.value;
  if (!q.trim() || !from.value) return show(q, {});
  translation.ariaBusy = "true";
  const body = { q, source: from.value, target: to.value, alternatives: 3, alignments: true };
  post("translate", body, pending.signal).then((answer) => show(q, answer), showError);
}

function show(text, { translatedText = "", alternatives = [], warnings = [], alignments = [] }) {
  source.lang = mirror.lang = from.value;
  translation.lang = byId("alternatives").lang = to.value;
  translation.ariaBusy = "false";
  showWords(mirror, text, alignments, "source");
  showWords(translation, translatedText, alignments, "target");
  byId("alternatives").replaceChildren(...alternatives.map((other) => element("li", other)));
  byId("warnings").replaceChildren(...warnings.map((name) => element("li", WARNINGS[name] ?? name)));
}

// Cuts the text wherever an alignment starts or ends. Offsets count code points.
function showWords(container, text, alignments, side) {
  const characters = Array.from(text);
  const range = (alignment) => [alignment[`${side}_start`], alignment[`${side}_end`]];
  const cuts = [...new Set([0, characters.length, ...alignments.flatMap(range)])];
  cuts.sort((first, second) => first - second);
  const indices = new Map(cuts.map((cut, index) => [cut, index]));
  const words = cuts.slice(1).map((end, i) => element("span", characters.slice(cuts[i], end).join("")));
  container.replaceChildren();
  for (const word of words) {
    alignmentsOf.set(word, []);
    container.append(word);
  }
  for (const alignment of alignments) {
    for (const word of words.slice(...range(alignment).map((cut) => indices.get(cut)))) {
      alignmentsOf.get(word).push(alignment);
    }
  }
}

function highlight({ clientX, clientY }) {
  const under = document.elementsFromPoint(clientX, clientY);
  const wanted = under.flatMap((candidate) => alignmentsOf.get(candidate) ?? []);
  for (const word of [...mirror.children, ...translation.children]) {
    word.classList.toggle("aligned", alignmentsOf.get(word).some((one) => wanted.includes(one)));
  }
}

source.addEventListener("input", () => {
  pending.abort();
  mirror.textContent = source.value;
  clearTimeout(pause);
  pause = setTimeout(translate, PAUSE_MILLISECONDS);
});
from.addEventListener("change", chooseSource);
to.addEventListener("change", translate);
document.addEventListener("pointermove", highlight);
document.addEventListener("pointerdown", highlight);
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  loadLanguages();
});
loadLanguages();
