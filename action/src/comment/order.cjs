// Which of two results is the newer. Jobs finish out of turn, and an old workflow can be run again at any time.

/**
 * @typedef {object} Stamp
 * @property {string} head The commit that the result is about, or "" if that is not known.
 * @property {number} workflowRun GitHub's id, which grows with each event and stays the same on a rerun.
 * @property {number} time When the result was asked for, in Unix milliseconds.
 */

/**
 * @param {Stamp} stamp
 * @param {Stamp | undefined} other
 * @param {() => Promise<string | undefined>} currentHead Asked only when the two are about different commits.
 */
async function isOlder(stamp, other, currentHead) {
  if (!other) return false;
  if (stamp.head && other.head && stamp.head !== other.head) {
    const head = await currentHead();
    if (head === stamp.head || head === other.head) return head === other.head;
    if (stamp.workflowRun !== other.workflowRun) return stamp.workflowRun < other.workflowRun;
  }
  return stamp.time < other.time;
}

module.exports = { isOlder };
