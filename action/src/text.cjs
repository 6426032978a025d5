// Keeps other people's text from acting as a log command, a marker, a mention, an image or HTML.

/** A zero-width space: it breaks the syntax and leaves the text looking the same. */
const BREAK = "\u200b";

const MARKER = /<!(?=--\s*plori)/gi;
const MENTION_OR_IMAGE = /(?<![A-Za-z0-9/])@(?=[A-Za-z0-9])|!(?=\[)/g;
/** Any tag but the bare ones that a review is laid out with. */
const HTML = /<(?!\/?(?:b|br|code|details|summary|sub)>|https?:\/\/)(?=[a-z/!?])/gi;
const OPENING_FENCE = /^(?:[\s>]|[-*+] |\d+[.)] )*(`{3,}(?=[^`]*$)|~{3,})/;
const CLOSING_FENCE = /^[\s>]*(`+|~+)\s*$/;
const CODE_SPAN_OR_PROSE = /(`+)(?!`).*?(?<!`)\1(?!`)|((?:\\.|[^`])+|`+)/g;

/**
 * The runner obeys `::name::` at the start of a line and `##[name]` anywhere.
 * @param {string} text
 */
function forLog(text) {
  return text
    .replace(/\r\n?/g, "\n")
    .replace(/[^\P{Cc}\n\t]/gu, "")
    .replace(/(?<!\w):(?=:)|##(?=\[)/g, `$&${BREAK}`);
}

/** @param {string} prose */
function disarm(prose) {
  return prose.replace(MENTION_OR_IMAGE, `$&${BREAK}`).replace(HTML, `$&${BREAK}`);
}

/**
 * Plain text as Markdown that shows it literally.
 * @param {string} text
 */
function quote(text) {
  const inert = disarm(forLog(text).trim());
  const longestRun = (inert.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
  const fence = "`".repeat(longestRun + 1);
  // A span wraps where a block would scroll.
  return inert.includes("\n") ? `\`\`${fence}text\n${inert}\n\`\`${fence}` : `> ${fence} ${inert} ${fence}`;
}

/**
 * The reviewer's Markdown is safe as rendered, but it reaches the comment job through a job that anyone's code can
 * influence. Code stays byte for byte, so that reproducers and suggestions still work, unless it holds a marker.
 * @param {string} markdown
 */
function defuse(markdown) {
  let fence = "";
  const lines = markdown.split("\n").map((line) => {
    if (fence) {
      if (CLOSING_FENCE.exec(line)?.[1].startsWith(fence)) fence = "";
      return line;
    }
    fence = OPENING_FENCE.exec(line)?.[1] ?? "";
    return fence ? line : line.replace(CODE_SPAN_OR_PROSE, (span, _, prose) => (prose ? disarm(prose) : span));
  });
  return [...lines, ...(fence ? [fence] : [])].join("\n").replace(MARKER, `$&${BREAK}`);
}

/**
 * At most `bytes` of UTF-8, cut between characters.
 * @param {string} text
 * @param {number} bytes
 */
function clip(text, bytes) {
  if (Buffer.byteLength(text) <= bytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, bytes - 3)));
  return `${text.slice(0, read)}…`;
}

/**
 * An HTTP address that can go in a Markdown link, or "".
 * @param {unknown} address
 */
function safeUrl(address) {
  if (typeof address !== "string" || !/^https?:\/\//i.test(address) || !URL.canParse(address)) return "";
  return new URL(address).href.replace(/[()`\\]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
}

/** @param {(string | false | undefined)[]} parts */
function paragraphs(...parts) {
  return parts.filter(Boolean).join("\n\n");
}

module.exports = { clip, defuse, forLog, paragraphs, quote, safeUrl };
