// Where GitHub takes an inline comment. Its diff can differ from the reviewer's, so its own patches decide.

/** @typedef {import("./publication.cjs").Inline} Inline */

/**
 * Whether all of the comment's lines are in one hunk.
 * @param {Inline} comment
 * @param {{ filename: string, patch?: string }[]} files
 */
function isAnchored({ path, side, first, last }, files) {
  const patch = files.find((file) => file.filename === path)?.patch ?? "";
  return [...patch.matchAll(/(?:^|\n)@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g)].some((hunk) => {
    const [start, count = "1"] = side === "LEFT" ? hunk.slice(1, 3) : hunk.slice(3, 5);
    return first >= Number(start) && last < Number(start) + Number(count);
  });
}

/**
 * GitHub's `line` is the last of a range.
 * @param {Inline} comment
 */
function anchorOf({ path, side, first, last }) {
  return { path, side, line: last, ...(first < last && { start_line: first, start_side: side }) };
}

/**
 * Whether a thread is on exactly these lines. GitHub moves a thread's lines along with later pushes.
 * @param {import("./conversation.cjs").Item} thread
 * @param {Inline} comment
 */
function isAt(thread, { path, side, first, last }) {
  return thread.path === path && thread.side === side && thread.line === last && (thread.start_line ?? last) === first;
}

module.exports = { anchorOf, isAnchored, isAt };
