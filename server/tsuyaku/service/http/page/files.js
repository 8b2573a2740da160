// Translates a whole file, and offers the result as a download.

import { report, send } from "./api.js";
import { byId, element, showError } from "./dom.js";
import { chosenPair } from "./languages.js";

const [input, status] = ["file", "file-status"].map(byId);
let pending = new AbortController();
let download = "";

export function offerFiles(suffixes) {
  input.accept = suffixes.join(",");
  byId("files").hidden = false;
}

async function translateFile(file) {
  pending.abort();
  pending = new AbortController();
  const { signal } = pending;
  const pair = chosenPair();
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...pair, file })) body.append(name, value);
  const request = { method: "POST", headers: { accept: "application/octet-stream" }, body, signal };
  status.replaceChildren(element("progress"), ` Translating ${file.name}…`);
  try {
    const [blob, warnings] = await send("translate_file", request, async (response) => [
      await response.blob(),
      Number(response.headers.get("x-warning-count")),
    ]);
    showError("");
    URL.revokeObjectURL(download);
    download = URL.createObjectURL(blob);
    const name = file.name.replace(/(\.[^.]*)?$/, `.${pair.target}$1`);
    const link = element("a", { href: download, download: name }, name);
    const caution = warnings ? ` Check it: the translation had ${warnings} warning(s).` : "";
    status.replaceChildren("Translated into ", link, ".", caution);
    link.click();
  } catch (error) {
    if (!signal.aborted) status.replaceChildren(`${file.name} was not translated.`);
    report(error);
  }
}

byId("choose-file").addEventListener("click", () => input.click());
input.addEventListener("change", () => {
  if (input.files.length) translateFile(input.files[0]);
  input.value = ""; // so that the same file can be chosen again
});
