// Inline findings: one review for the new ones, a note on the threads of closed ones, and the block on merging.

const { FAULT_PATIENCE, isRefusal } = require("../github.cjs");
const { persist } = require("../http.cjs");
const job = require("../job.cjs");
const { clip, defuse } = require("../text.cjs");
const { anchorOf, isAnchored, isAt } = require("./anchors.cjs");

/**
 * @typedef {import("./conversation.cjs").Conversation} Conversation
 * @typedef {import("./conversation.cjs").Item} Item
 * @typedef {import("./publication.cjs").Publication} Publication
 * @typedef {{ threads: Item[], blocks: Item[] }} Posted
 */

const REVIEW_MARKER = "<!-- plori-findings -->";
const THREAD_MARKER = "<!-- plori-finding ";
const NOTE_END = "<!-- plori-note-end -->";
const MAX_BODY_BYTES = 60_000;
const MAX_NOTE_BYTES = 4000;

/** @param {string} findingId */
function markerOf(findingId) {
  return `${THREAD_MARKER}${findingId} -->`;
}

/** @param {Item} thread */
function findingIdOf(thread) {
  return thread.body.slice(THREAD_MARKER.length).split(" ", 1)[0];
}

/** @param {import("./publication.cjs").Inline} comment */
function bodyOf(comment) {
  return `${markerOf(comment.findingId)}\n${safe(comment.body, MAX_BODY_BYTES)}`;
}

/** @param {Publication} publication */
function touchesThreads({ comments, notes }) {
  return comments.length + notes.size > 0;
}

/**
 * Lets the lists that `postThreads` needs load while the marker comment is written.
 * @param {Conversation} conversation
 * @param {Publication} publication
 */
function prefetchThreads(conversation, publication) {
  conversation.prefetch(`pulls/${conversation.number}/reviews`);
  if (touchesThreads(publication)) conversation.prefetch(`pulls/${conversation.number}/comments`);
}

/**
 * @param {Conversation} conversation
 * @param {Publication} publication
 * @returns {Promise<Posted>}
 */
async function listPosted(conversation, publication) {
  const pull = `pulls/${conversation.number}`;
  const [threads, reviews] = await Promise.all([
    touchesThreads(publication) ? conversation.own(`${pull}/comments`, THREAD_MARKER) : [],
    conversation.own(`${pull}/reviews`, REVIEW_MARKER),
  ]);
  return { threads, blocks: reviews.filter((review) => review.state === "CHANGES_REQUESTED") };
}

/**
 * Never throws: the marker comment already lists every finding.
 * @param {Conversation} conversation
 * @param {Publication} publication
 * @param {import("./update.cjs").Update} update
 */
async function postThreads(conversation, publication, { text, stamp }) {
  /** @param {string} what */
  const warn = (what) => (/** @type {unknown} */ error) => job.command("warning", `${what} ${job.messageOf(error)}`);
  const notPosted = warn("The findings are in the comment, but could not be posted inline.");
  const posted = await listPosted(conversation, publication).catch(notPosted);
  if (!posted) return;
  await adoptThreads(conversation, publication, text, posted.threads).catch(warn("Could not reuse a thread."));
  await postReview(conversation, publication, stamp.head, posted).catch(notPosted);
  for (const thread of posted.threads) {
    await updateThread(conversation, publication, thread).catch(warn("Could not update a finding's thread."));
  }
  for (const { id } of publication.block ? [] : posted.blocks) {
    await conversation.github
      .call("PUT", `pulls/${conversation.number}/reviews/${id}/dismissals`, { message: "No blocking finding is left." })
      .catch(warn("Could not lift the request for changes. Dismiss that review by hand."));
  }
}

/**
 * A reviewer that lost its earlier findings reports them again under new ids. Each takes over the forgotten thread
 * on its lines, so that there is no second one.
 * @param {Conversation} conversation
 * @param {Publication} publication
 * @param {string} review It names every finding that the reviewer holds open.
 * @param {Item[]} threads
 */
async function adoptThreads({ github }, { comments, notes }, review, threads) {
  /** @param {string} id */
  const isKnown = (id) => review.includes(id) || notes.has(id) || comments.some(({ findingId }) => findingId === id);
  for (const comment of comments) {
    if (threads.some((thread) => findingIdOf(thread) === comment.findingId)) continue;
    const forgotten = threads.find(
      (it) => isAt(it, comment) && !it.body.includes(NOTE_END) && !isKnown(findingIdOf(it)),
    );
    if (!forgotten) continue;
    const body = bodyOf(comment);
    await github.call("PATCH", `pulls/comments/${forgotten.id}`, { body });
    forgotten.body = body;
  }
}

/**
 * GitHub refuses a whole review for one fault and does not say where it is, so each refusal narrows the next try.
 * @param {Conversation} conversation
 * @param {Publication} publication
 * @param {string} head
 * @param {Posted | undefined} posted
 */
async function postReview(conversation, publication, head, posted) {
  const { github, number } = conversation;
  let { comments, block } = publication;
  const attempt = async () => {
    // A request that failed may still have left its review behind, so later tries look again.
    const { threads, blocks } = posted ?? (await listPosted(conversation, publication));
    posted = undefined;
    comments = comments.filter(({ findingId }) => !threads.some((thread) => findingIdOf(thread) === findingId));
    if (comments.length === 0 && (!block || blocks.length > 0)) return;
    await github.call("POST", `pulls/${number}/reviews`, {
      commit_id: head || undefined,
      event: block ? "REQUEST_CHANGES" : "COMMENT",
      body: `${REVIEW_MARKER}\n${safe(publication.reviewBody, MAX_BODY_BYTES) || "Plori's comment lists the open findings."}`,
      comments: comments.map((comment) => ({ ...anchorOf(comment), body: bodyOf(comment) })),
    });
  };
  for (;;) {
    try {
      return await persist(attempt, { patience: FAULT_PATIENCE });
    } catch (error) {
      if (!isRefusal(error, 422)) throw error;
      if (block && /own pull request/i.test(error.message)) {
        job.command("warning", "The comment token belongs to the pull request's author, who cannot request changes.");
        block = false;
        continue;
      }
      if (comments.length === 0) throw error;
      const files = await github.list(`pulls/${number}/files`);
      const anchored = comments.filter((comment) => isAnchored(comment, files));
      const kept = anchored.length < comments.length ? anchored : [];
      job.command(
        "warning",
        `GitHub would not take ${comments.length - kept.length} of the findings inline. They are in the comment. ${error.message}`,
      );
      comments = kept;
    }
  }
}

/**
 * Puts a closed finding's note above its thread, and takes it away if the finding is open again.
 * @param {Conversation} conversation
 * @param {Publication} publication
 * @param {Item} thread
 */
async function updateThread({ github }, { comments, notes }, thread) {
  const findingId = findingIdOf(thread);
  const note = notes.get(findingId);
  const isOpenAgain = thread.body.includes(NOTE_END) && comments.some((comment) => comment.findingId === findingId);
  if (!note && !isOpenAgain) return;
  const finding = thread.body.slice(markerOf(findingId).length).split(NOTE_END).at(-1)?.trim();
  const body = `${markerOf(findingId)}\n${note ? `${safe(note, MAX_NOTE_BYTES)}\n\n${NOTE_END}\n\n` : ""}${finding}`;
  if (body !== thread.body) await github.call("PATCH", `pulls/comments/${thread.id}`, { body });
}

/**
 * @param {string} markdown
 * @param {number} bytes
 */
function safe(markdown, bytes) {
  if (Buffer.byteLength(markdown) <= bytes) return defuse(markdown);
  // Half a suggestion must not be one click away from a commit.
  return defuse(clip(markdown.replace(/(```|~~~)\s*suggestion/g, "$1"), bytes));
}

module.exports = { postThreads, prefetchThreads };
