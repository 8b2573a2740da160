// Translates a whole file, and offers the result as a download.

import { report, send } from "./api.js";
import { byId, element, showError } from "./dom.js";
import { chosenPair } from "./languages.js";
import { WARNINGS } from "./result.js";

const SHOWN_WARNINGS = 50;

const [input, status] = ["file", "file-status"].map(byId);
let pending = new AbortController();
let download = "";
let settings;

export function offerFiles(given) {
  settings = given;
  input.accept = settings.supportedFilesFormat.join(",");
  byId("files").hidden = false;
}

function reasonToRefuse(file) {
  const suffixes = settings.supportedFilesFormat;
  if (file.size >= settings.fileSizeLimit) {
    return `This server takes files of up to ${Math.floor(settings.fileSizeLimit / 1e6)} MB.`;
  }
  const isKnown = suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));
  return isKnown ? "" : `This kind of file cannot be translated. These can: ${suffixes.join(" ")}`;
}

function askForColumns(file, columns) {
  const boxes = columns.map((value) => element("input", { type: "checkbox", value }));
  const labels = boxes.map((box) => element("label", {}, box, ` ${box.value} `));
  const onclick = () => translateFile(file, boxes.filter((box) => box.checked).map((box) => box.value));
  status.replaceChildren("Which columns? ", ...labels, element("button", { onclick }, "Translate"));
}

function describeWarning({ warning, sentence, line, key }) {
  const place = [line && `Line ${line}`, key].filter(Boolean).join(", ");
  return element("li", {}, `${place}: “${sentence}” ${WARNINGS[warning] ?? warning}`);
}

async function translateFile(file, columns = []) {
  pending.abort();
  pending = new AbortController();
  const { signal } = pending;
  const pair = chosenPair();
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...pair, file })) body.append(name, value);
  for (const column of columns) body.append("column", column);
  showError("file", "");
  status.replaceChildren(element("progress"), ` Translating ${file.name}…`);
  try {
    if (reasonToRefuse(file)) throw new Error(reasonToRefuse(file));
    const request = { method: "POST", body, signal };
    const answer = await send("translate_file", request, (response) => response.json());
    // By a relative address, which also works under a proxy's path.
    const route = answer.translatedFileUrl.split("/").slice(-2).join("/");
    const blob = await send(route, { signal }, (response) => response.blob());
    URL.revokeObjectURL(download);
    download = URL.createObjectURL(blob);
    const name = file.name.replace(/(\.[^.]*)?$/, `.${pair.target}$1`);
    const link = element("a", { href: download, download: name }, name);
    status.replaceChildren("Translated into ", link, ".");
    if (answer.warnings.length) {
      const shown = answer.warnings.slice(0, SHOWN_WARNINGS).map(describeWarning);
      status.append(` Sentences to check: ${answer.warnings.length}.`, element("ul", {}, ...shown));
    }
    link.click();
  } catch (error) {
    if (error.columns) return askForColumns(file, error.columns);
    if (!signal.aborted) status.replaceChildren(`${file.name} was not translated.`);
    report("file", error);
  }
}

byId("choose-file").addEventListener("click", () => input.click());
input.addEventListener("change", () => {
  if (input.files.length) translateFile(input.files[0]);
  input.value = ""; // so that the same file can be chosen again
});
