// Calls to the server: the key, plain messages for what goes wrong, and trying again.

import { byId, showError } from "./dom.js";

const FIRST_RETRY_MILLISECONDS = 500;
const LONGEST_RETRY_MILLISECONDS = 4000;
const SILENT_MILLISECONDS = 15000;
const SILENT = "The server has not answered yet.";
const UNREACHABLE = "The server cannot be reached.";
// The statuses that pass by themselves.
const TEMPORARY = { 429: "The server is busy.", 502: UNREACHABLE, 503: UNREACHABLE, 504: UNREACHABLE };

class TemporaryError extends Error {}
class KeyError extends Error {}

let key = "";
let lacksKey = false;

export function useKey(given) {
  key = given.trim();
  lacksKey = false;
  showError("key", "");
}

export function askForKey() {
  showError("key", key ? "That key was not accepted." : "This server needs an API key. Enter it above.");
  byId("key-form").hidden = false;
  if (!lacksKey) byId("key").select(); // once, so as not to catch what is typed elsewhere
  lacksKey = true;
}

export function report(cause, error) {
  if (error instanceof KeyError) askForKey();
  else if (error.name !== "AbortError") showError(cause, error.message);
}

// One attempt. `read` takes the body from a successful response.
export async function send(route, { headers, ...request }, read) {
  if (/[^ -~]/.test(key)) throw new KeyError(); // no header could carry it
  const authorization = key ? { authorization: `Bearer ${key}` } : {};
  let response;
  try {
    response = await fetch(route, { ...request, headers: { ...headers, ...authorization } });
    if (response.ok) return await read(response);
  } catch {
    request.signal?.throwIfAborted();
    throw new TemporaryError(UNREACHABLE);
  }
  const { status } = response;
  if (status === 401) throw new KeyError();
  if (status in TEMPORARY) throw new TemporaryError(TEMPORARY[status]);
  const answer = await response.json().catch(() => null); // a proxy answers in HTML
  request.signal?.throwIfAborted();
  const reason = typeof answer?.error === "string" ? answer.error : `status ${status}`;
  throw Object.assign(new Error(`The server could not do that: ${reason}`), {
    columns: answer?.columns,
  });
}

// Gets JSON, or posts `fields` for it. It outlasts a restart, and says so meanwhile.
export async function call(route, fields, signal) {
  const headers = { "content-type": "application/json" };
  const request = fields && { method: "POST", headers, body: JSON.stringify(fields) };
  const cause = Symbol(route);
  const silence = setTimeout(showError, SILENT_MILLISECONDS, cause, SILENT);
  try {
    for (let pause = FIRST_RETRY_MILLISECONDS; ; pause *= 2) {
      try {
        return await send(route, { ...request, signal }, (response) => response.json());
      } catch (error) {
        if (!(error instanceof TemporaryError)) throw error;
        clearTimeout(silence);
        showError(cause, `${error.message} Trying again…`);
      }
      await new Promise((wake) => setTimeout(wake, Math.min(pause, LONGEST_RETRY_MILLISECONDS)));
    }
  } finally {
    clearTimeout(silence);
    showError(cause, "");
  }
}
