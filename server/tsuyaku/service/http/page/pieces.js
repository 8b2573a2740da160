// A long text is translated in pieces, so that its start shows while the rest is under way.

import { call } from "./api.js";
import { AUTO } from "./languages.js";

const SHORTEST_PIECE = 300; // characters; the server translates a piece's sentences as one batch
const LONGEST_PIECE = 2000; // past this, any line break ends a piece
const PIECES_AT_ONCE = 3;
const WITHOUT_SPACES = /^(ja|zh|yue)\b/;

// Only places where a sentence surely ends. The server finds the others within each piece.
const SENTENCE_END = new RegExp(
  [
    String.raw`[^\S\n]{0,9}\n[^\S\n]*\n\s*`, // a blank line
    String.raw`(?<=[\p{Ll}\p{Lo}\p{M}]{5}[.!?।؟]["'”’»]?)\s+(?=[\p{Lu}\p{Lo}"“„«])`, // not "Dr."
    String.raw`(?<=[。！？])\s*(?=[\p{L}「])`,
  ].join("|"),
  "gu",
);

let previousAnswers = new Map(); // so that an edit sends only the pieces that it changed

// Each piece's text, and the white space after it. Together they are the whole text.
export function cutIntoPieces(text) {
  const pieces = [];
  let start = 0;
  while (start < text.length) {
    const ahead = text.slice(start, start + LONGEST_PIECE);
    const lineBreak = /\n\s*/g;
    [SENTENCE_END.lastIndex, lineBreak.lastIndex] = [SHORTEST_PIECE, LONGEST_PIECE];
    const end = SENTENCE_END.exec(ahead) ?? lineBreak.exec(text.slice(start));
    const [length, gap] = end ? [end.index, end[0]] : [text.length - start, ""];
    pieces.push({ text: text.slice(start, start + length), gap });
    start += length + gap.length;
  }
  return pieces;
}

// Yields each piece in order, with the server's `answer`, its `pair`, and the target's gap.
export async function* translatePieces(pieces, { source, target }, signal) {
  const answers = new Map();
  const requests = [];

  function remember(key, answer) {
    answers.set(key, answer);
    previousAnswers.set(key, answer); // in case an edit stops this run
  }

  function request({ text }) {
    const fields = { q: text, source, target, alignments: true };
    const key = JSON.stringify(fields);
    const known = previousAnswers.get(key);
    const pending = known ? Promise.resolve(known) : call("translate", fields, signal);
    // A failure is raised below, when its piece's turn comes.
    pending.then((answer) => remember(key, answer)).catch(() => {});
    return pending;
  }

  for (const [index, piece] of pieces.entries()) {
    // The first piece goes alone, since the others take their language from it.
    const wanted = index ? index + PIECES_AT_ONCE : 1;
    requests.push(...pieces.slice(requests.length, wanted).map(request));
    const answer = await requests[index];
    signal.throwIfAborted();
    if (source === AUTO && answer.models?.length) source = answer.detectedLanguage.language;
    const isLast = index === pieces.length - 1;
    const space = WITHOUT_SPACES.test(target) ? "" : " ";
    const targetGap = isLast || piece.gap.includes("\n") ? piece.gap : space;
    yield { ...piece, answer, pair: { source, target }, targetGap };
  }
  previousAnswers = answers;
}
