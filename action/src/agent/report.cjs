// How a review step ended, whether by a result, an error or a reason not to review.

const { clip, quote, safeUrl } = require("../text.cjs");

/**
 * @typedef {"succeeded" | "claim_required" | "skipped" | "cancelled" | "failed"} Outcome
 *
 * @typedef {object} Report
 * @property {Outcome} outcome
 * @property {string} markdown
 * @property {boolean} [silent] The Markdown is only for the job summary.
 * @property {string} [problem] Plain text. It fails the step.
 * @property {any} [publication]
 *
 * @typedef {object} Poll The service's last word on a run. `plori runner` prints the same.
 * @property {string} status
 * @property {string | null} [cause]
 * @property {string} [message]
 * @property {any} [result]
 * @property {import("./usage.cjs").Usage} [usage]
 * @property {unknown[]} [ledger]
 */

const MAX_MESSAGE_BYTES = 4000;

/** Thrown to end the step with a report that is not an error's. */
class Ended extends Error {
  /** @param {Report} report */
  constructor(report) {
    super(report.problem ?? report.markdown);
    this.report = report;
  }
}

/**
 * @param {string} markdown
 * @returns {Report}
 */
function skipped(markdown) {
  return { outcome: "skipped", markdown, silent: true };
}

/**
 * @param {"failed" | "cancelled"} outcome
 * @param {string} message It may quote a model or a repository.
 * @returns {Report}
 */
function stopped(outcome, message) {
  const problem = clip(message, MAX_MESSAGE_BYTES);
  return { outcome, markdown: quote(problem), problem };
}

/**
 * @param {string} message
 * @returns {Report}
 */
function limitReached(message) {
  const markdown = `**This change was not reviewed: a limit was reached.**\n\n${quote(clip(message, MAX_MESSAGE_BYTES))}`;
  return { outcome: "skipped", markdown };
}

/**
 * @param {string} claimUrl
 * @returns {Report}
 */
function claimRequired(claimUrl) {
  const link = `[Claim this repository](${safeUrl(claimUrl)})`;
  const markdown = `**Plori needs an admin's go-ahead to review here.** ${link}, then rerun the workflow or comment \`/review\`.`;
  return { outcome: "claim_required", markdown };
}

/**
 * @param {Poll} poll
 * @returns {Report}
 */
function reportOf({ status, cause, message, result }) {
  if (cause === "superseded") return skipped("A review of a newer commit took over.");
  if (status !== "completed") {
    const outcome = status === "cancelled" && cause !== "time_limit" ? "cancelled" : "failed";
    return stopped(outcome, message || `The run ended without a review (${cause ?? status}).`);
  }
  if (typeof result?.markdown !== "string") return stopped("failed", "The run completed, but sent no review.");
  return {
    outcome: result.outcome === "skipped" ? "skipped" : "succeeded",
    markdown: result.markdown,
    silent: result.publication?.kind === "silent",
    problem: result.fails_check ? "A finding of high severity is open, and fail-on-high is set." : undefined,
    publication: result.publication,
  };
}

module.exports = { claimRequired, Ended, limitReached, reportOf, skipped, stopped };
