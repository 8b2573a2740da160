// The server cuts a long text into pieces, so that its start shows while the rest is under way.

import { call } from "./api.js";

const LONGEST_UNCUT = 600; // characters
const PIECES_AT_ONCE = 3;

let previousAnswers = new Map(); // so that an edit sends only the pieces that it changed

// Each has its text `q` and its `source` language, which is null if no model reads it.
export async function cutIntoPieces(q, pair, signal) {
  return q.length > LONGEST_UNCUT ? call("pieces", { q, ...pair }, signal) : [{ q, ...pair }];
}

function untranslated(q) {
  const end = Array.from(q.trimEnd()).length;
  const whole = { source_start: 0, source_end: end, target_start: 0, target_end: end };
  const sentenceWarnings = [{ warning: "untranslated", ...whole }];
  return { translatedText: q, sentences: [whole], sentenceWarnings, models: [] };
}

// Yields each piece in order, with the server's `answer` and its `pair` of languages.
export async function* translatePieces(pieces, target, signal) {
  const answers = new Map();
  const requests = [];

  function remember(key, answer) {
    answers.set(key, answer);
    previousAnswers.set(key, answer); // in case an edit stops this run
  }

  function request({ q, source }) {
    const fields = { q, source, target, alignments: true };
    const key = JSON.stringify(fields);
    const known = source ? previousAnswers.get(key) : untranslated(q);
    const pending = known ? Promise.resolve(known) : call("translate", fields, signal);
    // A failure is raised below, when its piece's turn comes.
    pending.then((answer) => remember(key, answer)).catch(() => {});
    return pending;
  }

  for (const [index, { q, source }] of pieces.entries()) {
    requests.push(...pieces.slice(requests.length, index + PIECES_AT_ONCE).map(request));
    const answer = await requests[index];
    signal.throwIfAborted();
    yield { text: q, answer, pair: { source, target } };
  }
  previousAnswers = answers;
}
