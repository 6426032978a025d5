// Creates or edits the one comment that carries a marker.

const { isRefusal } = require("../github.cjs");
const { parseComment, renderComment } = require("./layout.cjs");
const { isOlder } = require("./order.cjs");

/**
 * @typedef {import("./conversation.cjs").Conversation} Conversation
 * @typedef {import("./layout.cjs").Contents} Contents
 * @typedef {import("./update.cjs").Update} Update
 */

/** What GitHub.com takes, and what its documentation promises. */
const [MAX_BYTES, PROMISED_BYTES] = [262_144, 65_536];

/**
 * Safe to repeat.
 * @param {Conversation} conversation
 * @param {Update} update
 * @returns {Promise<boolean>} False if a newer result is there already.
 */
async function postComment(conversation, update) {
  const { github, number } = conversation;
  const listOwn = () => conversation.own(`issues/${number}/comments`, update.marker);
  const [existing] = await listOwn();
  const contents = await merge(existing ? parseComment(existing.body) : {}, update, () => conversation.currentHead());
  if (!contents) return false;

  /** @param {number} bytes */
  const write = async (bytes) => {
    const body = renderComment(update.marker, contents, bytes);
    if (!existing) return github.call("POST", `issues/${number}/comments`, { body });
    return body === existing.body ? existing : github.call("PATCH", `issues/comments/${existing.id}`, { body });
  };
  const written = await write(MAX_BYTES).catch((error) =>
    isRefusal(error, 422) ? write(PROMISED_BYTES) : Promise.reject(error),
  );

  // A server that does not name an app's token shows who we are only now, and we may have had a comment after all.
  if (!existing && (await conversation.learnLogin(written)) && (await listOwn()).length > 1) {
    await github.call("DELETE", `issues/comments/${written.id}`);
    return postComment(conversation, update);
  }
  return true;
}

/**
 * @param {Contents} standing
 * @param {Update} update
 * @param {() => Promise<string | undefined>} currentHead
 * @returns {Promise<Contents | undefined>} Nothing if the update is out of date.
 */
async function merge(standing, { part, text, stamp, publication }, currentHead) {
  if (await isOlder(stamp, standing.review?.stamp, currentHead)) return undefined;
  const noticeIsNewer = await isOlder(stamp, standing.notice?.stamp, currentHead);
  if (part === "notice") return noticeIsNewer ? undefined : { ...standing, notice: { text, stamp } };
  // A dismissal has the time of the review that it amends, but it still answers the commands before it.
  const noticed = standing.notice?.stamp;
  const answersNotice = noticed?.head === stamp.head && noticed.workflowRun < stamp.workflowRun;
  return {
    review: { text, stamp },
    notice: noticeIsNewer && !answersNotice ? standing.notice : undefined,
    state: publication ? publication.state : standing.state,
  };
}

module.exports = { postComment };
