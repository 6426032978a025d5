const assert = require("node:assert/strict");
const { test } = require("node:test");
const { parseComment, renderComment, REVIEW_MARKER } = require("../src/comment/layout.cjs");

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
