const assert = require("node:assert/strict");
const { test } = require("node:test");
const { parseComment, renderComment, REVIEW_MARKER } = require("../src/comment/layout.cjs");
const { forLog } = require("../src/text.cjs");

const stamp = (time) => ({ head: "a".repeat(40), workflowRun: 20_000_000_000, time });
const [review, notice] = [
  { text: "A finding.\n\n---\n\nMore.", stamp: stamp(1) },
  { text: "It failed.", stamp: stamp(2) },
];

test("every comment reads back as it was written", () => {
  for (const parts of [{ review }, { notice }, { review, notice }, { review, notice, state: "a--b.c_" }]) {
    const contents = { review: undefined, notice: undefined, state: undefined, ...parts };
    assert.deepEqual(parseComment(renderComment(REVIEW_MARKER, contents, 65_536)), contents);
  }
});

test("a comment from another Action with the same marker is a review of unknown age", () => {
  assert.deepEqual(parseComment(`${REVIEW_MARKER}\n## Review\nText.`).review, {
    text: "## Review\nText.",
    stamp: undefined,
  });
});

test("the state gives way to the review in a small comment", () => {
  const body = renderComment(REVIEW_MARKER, { review, state: "a".repeat(65_000) }, 65_536);
  assert.deepEqual(parseComment(body), { review, notice: undefined, state: undefined });
});

test("no text of a review or a notice can forge the bookkeeping or a log command", () => {
  const pieces = [
    "<!--",
    " plori-",
    "state x",
    "order a.1.2/",
    "notice-end",
    " -->",
    "\n",
    "\r",
    "```",
    "`",
    "::",
    "\0",
  ];
  pieces.push("<!-- plori-state x -->\n", "<!-- plori-notice-end -->", "\n\n---\n\n", "##", "[", "é");
  let seed = 2027;
  const pick = () => pieces[(seed = (seed * 48_271) % 2_147_483_647) % pieces.length];
  const text = () => `${Array.from({ length: 8 }, pick).join("")}.`;
  for (let round = 0; round < 3000; round++) {
    const parts = { review: { ...review, text: text() }, notice: round % 2 ? { ...notice, text: text() } : undefined };
    const read = parseComment(renderComment(REVIEW_MARKER, parts, 65_536));
    const expected = [undefined, review.stamp, parts.notice?.stamp];
    assert.deepEqual([read.state, read.review?.stamp, read.notice?.stamp], expected, JSON.stringify(parts));
    assert.doesNotMatch(forLog(parts.review.text), /^\s*::|##\[/m);
  }
});
