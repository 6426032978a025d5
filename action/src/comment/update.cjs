// Decides from the step's inputs what the comment should now say.

const { commandOf } = require("../commands.cjs");
const { workflowRunUrl } = require("../github.cjs");
const job = require("../job.cjs");
const { paragraphs, safeUrl } = require("../text.cjs");
const { REVIEW_MARKER, SUMMARY_MARKER } = require("./layout.cjs");
const { readPublication } = require("./publication.cjs");

/**
 * @typedef {object} Update
 * @property {string} marker Of the comment to change.
 * @property {"review" | "notice"} part
 * @property {string} text
 * @property {import("./order.cjs").Stamp} stamp
 * @property {import("./publication.cjs").Publication} [publication]
 */

const OUTCOMES = ["succeeded", "claim_required", "skipped", "cancelled", "failed"];
/** A time further ahead than any clock's error would keep later results out. */
const MAX_CLOCK_SKEW = 60_000;

/**
 * @param {import("../event.cjs").Event} event
 * @returns {Update | undefined} Nothing when there is nothing to post.
 */
function readUpdate(event) {
  const outcome = job.input("outcome");
  if (!OUTCOMES.includes(outcome)) throw new Error(`outcome must be one of ${OUTCOMES.join(", ")}.`);
  const publication = readPublication(job.input("publication"));
  const result = job.input("result") || (publication?.markdown ?? "");
  if (!publication && job.input("publication"))
    job.command("warning", "publication is not valid, so only the comment is posted.");
  if (publication?.kind === "silent" || (outcome === "skipped" && !result)) return undefined;

  const { pull_request: pull, workflow_run: run } = event.payload;
  const now = Date.now();
  const stamp = {
    head: pull?.head.sha ?? run?.head_sha ?? publication?.head ?? "",
    workflowRun: Number(process.env.GITHUB_RUN_ID) || 0,
    time: Math.min(publication?.requestedAt ?? now, now + MAX_CLOCK_SKEW),
  };
  const isSummary =
    outcome !== "claim_required" && (publication?.kind === "summary" || commandOf(event)?.name === "summary");
  const marker = isSummary ? SUMMARY_MARKER : REVIEW_MARKER;
  if (outcome === "succeeded" && result && publication?.kind !== "note") {
    return { marker, part: "review", text: result, stamp, publication };
  }
  const subject = `The ${isSummary ? "summary" : "review"}${stamp.head && ` of ${stamp.head.slice(0, 7)}`}`;
  return { marker, part: "notice", text: noticeFor(outcome, result, subject), stamp };
}

/**
 * @param {string} outcome
 * @param {string} result
 * @param {string} subject
 */
function noticeFor(outcome, result, subject) {
  const [agentUrl, claimUrl] = [safeUrl(job.input("agent-url")), safeUrl(job.input("claim-url"))];
  const links = `${agentUrl && `[Open the run](${agentUrl}) · `}[Workflow run](${workflowRunUrl})`;
  if (outcome === "failed" || outcome === "cancelled") {
    const heading = `**${subject} ${outcome === "failed" ? "failed" : "was cancelled"}.** ${links}`;
    return paragraphs(heading, result);
  }
  if (outcome === "claim_required") {
    const link = claimUrl && !result.includes(claimUrl) && `[Claim this repository](${claimUrl}) to have it reviewed.`;
    return (
      paragraphs(result, link) ||
      `**An admin must claim this repository first.** The link is in the job summary. ${links}`
    );
  }
  return (
    result ||
    `**${subject} is done, but GitHub dropped it between the jobs, as its text matched a secret.** Read it here: ${links}`
  );
}

module.exports = { readUpdate };
