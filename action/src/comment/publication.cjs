// Reads the `publication` input. It comes from the other job, so only values of the expected form are kept.

/**
 * @typedef {{ findingId: string, path: string, side: "LEFT" | "RIGHT", first: number, last: number, body: string }} Inline
 *
 * @typedef {object} Publication
 * @property {string} kind
 * @property {string} head
 * @property {number} [requestedAt]
 * @property {string} markdown A copy of the review, where GitHub would drop the output that holds it.
 * @property {string} reviewBody
 * @property {Inline[]} comments
 * @property {Map<string, string>} notes By the id of the closed finding.
 * @property {boolean} block
 * @property {string} [state]
 */

const KINDS = ["review", "summary", "note", "silent"];
const FINDING_ID = /^\w[\w.-]{0,63}$/;

/**
 * @param {unknown} value
 * @param {RegExp} [form]
 */
function text(value, form = /^/) {
  return typeof value === "string" && form.test(value) ? value : "";
}

/**
 * @param {unknown} value
 * @returns {any[]} The entries that name a finding.
 */
function entries(value) {
  return Array.isArray(value) ? value.filter((entry) => text(entry?.finding_id, FINDING_ID)) : [];
}

/**
 * @param {any} entry
 * @returns {Inline[]}
 */
function readInline(entry) {
  const [path, body, first, last] = [text(entry.path), text(entry.body), entry.line, entry.end_line ?? entry.line];
  if (!path || !body || !Number.isSafeInteger(first) || !Number.isSafeInteger(last) || first < 1 || last < first)
    return [];
  return [{ findingId: entry.finding_id, path, side: entry.side === "old" ? "LEFT" : "RIGHT", first, last, body }];
}

/**
 * @param {string} json
 * @returns {Publication | undefined}
 */
function readPublication(json) {
  let fields;
  try {
    fields = JSON.parse(json);
  } catch {
    return undefined;
  }
  if (!KINDS.includes(fields?.kind)) return undefined;
  return {
    kind: fields.kind,
    head: text(fields.head_sha, /^([0-9a-f]{40}|[0-9a-f]{64})$/),
    requestedAt:
      Number.isSafeInteger(fields.requested_at) && fields.requested_at >= 0 ? fields.requested_at : undefined,
    markdown: text(fields.markdown),
    reviewBody: text(fields.review_body),
    comments: entries(fields.comments).flatMap(readInline),
    notes: new Map(entries(fields.threads).map((entry) => [entry.finding_id, text(entry.note)])),
    block: fields.block === true,
    state: text(fields.state, /^[\w.:+/= -]+$/).replaceAll(" ", "") || undefined,
  };
}

module.exports = { readPublication };
