// The two lists of languages, and the choices that are kept between visits.

import { byId } from "./dom.js";

export const AUTO = "auto";
const DETECT = "Detect language";
const STORAGE_KEY = "tsuyaku.languages";

const [from, to, swapButton] = ["from", "to", "swap"].map(byId);
let languages = new Map(); // a code, to its name and targets
let detected = null;
// The last source and target, and the last target of each source.
const choices = { source: null, target: null, targets: {} };

export const chosenPair = () => ({ source: from.value, target: to.value });

export function offerLanguages(list, onChange) {
  languages = new Map(list.map((language) => [language.code, language]));
  withStorage(() => Object.assign(choices, JSON.parse(localStorage.getItem(STORAGE_KEY))));
  const sources = list.filter(({ targets }) => targets.length).map(({ code }) => code);
  from.replaceChildren(new Option(DETECT, AUTO), ...options(sources));
  selectFirstOffered(from, [choices.source, sources.length === 1 ? sources[0] : AUTO]);
  offerTargets();

  from.addEventListener("change", offerTargets);
  for (const select of [from, to]) {
    select.addEventListener("change", () => {
      remember();
      onChange();
    });
  }
}

export function showDetected(code) {
  detected = from.value === AUTO && ![AUTO, "und"].includes(code) ? code : null;
  if (from.length) from[0].text = detected ? `${nameOf(detected)} (detected)` : DETECT;
  swapButton.disabled = !targetsOf(to.value).includes(detected ?? from.value);
}

export const isSameLanguage = () => (detected ?? from.value) === to.value;

export function swapLanguages() {
  const target = detected ?? from.value;
  from.value = to.value;
  offerTargets();
  to.value = target;
  remember();
}

function offerTargets() {
  const sources = from.value === AUTO ? [...languages.keys()] : [from.value];
  to.replaceChildren(...options([...new Set(sources.flatMap(targetsOf))]));
  const browsers = navigator.languages.flatMap((tag) => [tag, tag.split("-")[0]]);
  selectFirstOffered(to, [choices.targets[from.value], choices.target, ...browsers]);
  showDetected(null);
}

function remember() {
  Object.assign(choices, chosenPair());
  choices.targets[from.value] = to.value;
  withStorage(() => localStorage.setItem(STORAGE_KEY, JSON.stringify(choices)));
  showDetected(detected);
}

function withStorage(action) {
  try {
    action();
  } catch {
    // The browser forbids storage, so the choices last for this visit.
  }
}

function selectFirstOffered(select, codes) {
  const offered = Array.from(select.options, (option) => option.value);
  select.value = codes.find((code) => offered.includes(code)) ?? offered[0];
}

function options(codes) {
  const made = codes.map((code) => new Option(nameOf(code), code));
  return made.sort((first, second) => first.text.localeCompare(second.text));
}

const nameOf = (code) => languages.get(code)?.name ?? code;
const targetsOf = (code) => languages.get(code)?.targets ?? [];
