const assert = require("node:assert/strict");
const { test } = require("node:test");
const { clip, defuse, forLog, quote, safeUrl } = require("../src/text.cjs");

const visible = (text) => text.replaceAll("\u200b", "");

test("no line of a log is a workflow command", () => {
  for (const text of [
    "::error::x",
    "a\n  ::add-mask::x",
    "a\r::stop-commands::x",
    "a ##[error]x",
    "\0::error::x",
    ":::a::",
  ]) {
    assert.doesNotMatch(forLog(text), /^\s*::|##\[|\r/m, JSON.stringify(text));
  }
  assert.equal(forLog("std::fs::read \u001b[31mfailed"), "std::fs::read [31mfailed");
});

test("prose loses its mentions, images, HTML and markers, and looks the same", () => {
  const prose = "@ann _@bob_ @org/team ![x](https://a.test/x) <img src=x> <details open> <!-- plori-agent-review -->";
  assert.doesNotMatch(defuse(prose), /@\w|!\[|<[a-z]|<!--/);
  assert.equal(visible(defuse(prose)), prose);
  for (const notCode of ["\\`@ann`", "``@bob`"]) assert.doesNotMatch(defuse(notCode), /@\w/);
});

test("code and a review's own layout stay byte for byte", () => {
  const review = [
    "Use `@cache` or ``a ` @b`` with dev@example.com, see https://a.test/@x.",
    "<details><summary>Proof</summary>\n\n````sh\n```\n@decorator <T> vec![1]\n````\n\n</details>",
    "```suggestion\r\n@property\r\n```",
    "- ~~~\n  @x\n  ~~~",
    "<sub>footer</sub>",
  ].join("\n\n");
  assert.equal(defuse(review), review);
});

test("a marker is broken in code too, and an open block is closed", () => {
  assert.equal(visible(defuse("````\n<!--plori-state x -->")), "````\n<!--plori-state x -->\n````");
  assert.doesNotMatch(defuse("```\n<!-- PLORI-notice-end -->\n```"), /<!--/);
  assert.doesNotMatch(defuse("```\ncode\n```\n@ann"), /@ann/);
});

test("quoted text cannot leave its fence", () => {
  assert.equal(quote("a `b` c"), "> `` a `b` c ``");
  assert.equal(quote("a\n```\n# b"), "``````text\na\n```\n# b\n``````");
});

test("text is cut between characters", () => {
  for (let bytes = 3; bytes < 20; bytes += 1) {
    const cut = clip("界😀é界😀é界😀é", bytes);
    assert.ok(Buffer.byteLength(cut) <= bytes && Buffer.byteLength(cut) > bytes - 4 && cut.isWellFormed());
  }
  assert.equal(clip("界界", 6), "界界");
});

test("only an HTTP address becomes a link, and it cannot end the link", () => {
  for (const address of ["javascript:alert(1)", "https://", "", undefined, 7]) assert.equal(safeUrl(address), "");
  assert.equal(safeUrl("https://a.test/?t=) @x\n<b>"), "https://a.test/?t=%29%20@x%3Cb%3E");
});
