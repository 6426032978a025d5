// The text of the comment that Plori keeps up to date: hidden bookkeeping, then a notice, then the last good review.

const { clip, defuse } = require("../text.cjs");

/**
 * @typedef {import("./order.cjs").Stamp} Stamp
 * @typedef {{ text: string, stamp?: Stamp }} Part
 * @typedef {{ notice?: Part, review?: Part, state?: string }} Contents
 */

const REVIEW_MARKER = "<!-- plori-agent-review -->";
const SUMMARY_MARKER = "<!-- plori-summary -->";
const NOTICE_END = "<!-- plori-notice-end -->";
const RULE = "\n\n---\n\n";
const BOOKKEEPING = /^<!-- plori-(order|state) (\S+) -->\n/;
const MAX_NOTICE_BYTES = 10_000;
/** Room for the markers, and for closing a code block that was cut. */
const SLACK_BYTES = 1000;

/**
 * @param {string} body It starts with a marker. People with write access can edit it, which also changes its line ends.
 * @returns {Contents}
 */
function parseComment(body) {
  let rest = `${body.replaceAll("\r\n", "\n").replace(/^<!--.*?-->\s*/, "")}\n`;
  /** @type {Record<string, string | undefined>} */
  const hidden = {};
  for (let line; (line = BOOKKEEPING.exec(rest)); rest = rest.slice(line[0].length)) hidden[line[1]] = line[2];
  const [reviewStamp, noticeStamp] = (hidden.order ?? "").split("/").map(parseStamp);
  const [notice, review] = rest.includes(NOTICE_END) ? rest.split(NOTICE_END) : ["", rest];
  const reviewText = (review.startsWith(RULE) ? review.slice(RULE.length) : review).trim();
  return {
    notice: notice.trim() ? { text: notice.trim(), stamp: noticeStamp } : undefined,
    review: reviewText ? { text: reviewText, stamp: reviewStamp } : undefined,
    state: hidden.state,
  };
}

/**
 * @param {string} marker
 * @param {Contents} contents
 * @param {number} bytes The most that the comment may take.
 */
function renderComment(marker, { notice, review, state }, bytes) {
  const head = [marker, `<!-- plori-order ${formatStamp(review?.stamp)}/${formatStamp(notice?.stamp)} -->`];
  // Losing the state costs one full review, which is better than losing the review's text to it.
  if (state && state.length <= bytes / 2) head.push(`<!-- plori-state ${state} -->`);
  let body = `${head.join("\n")}\n\n`;
  if (notice) body += `${defuse(clip(notice.text, MAX_NOTICE_BYTES))}\n\n${NOTICE_END}${review ? RULE : ""}`;
  if (review) body += defuse(clip(review.text, bytes - Buffer.byteLength(body) - SLACK_BYTES));
  return clip(body, bytes);
}

/** @param {Stamp} [stamp] */
function formatStamp(stamp) {
  return stamp ? `${stamp.head}.${stamp.workflowRun}.${stamp.time}` : "";
}

/**
 * @param {string} text
 * @returns {Stamp | undefined}
 */
function parseStamp(text) {
  const fields = /^([0-9a-f]*)\.(\d+)\.(\d+)$/.exec(text);
  return fields ? { head: fields[1], workflowRun: Number(fields[2]), time: Number(fields[3]) } : undefined;
}

module.exports = { parseComment, renderComment, REVIEW_MARKER, SUMMARY_MARKER };
