// The reviewing step, on a service or on the runner. It reads from GitHub and never writes to it.

const { readEvent } = require("../event.cjs");
const { GitHub } = require("../github.cjs");
const job = require("../job.cjs");
const { clip, defuse, paragraphs } = require("../text.cjs");
const { escapeLookalikes, looksSecret } = require("./lookalikes.cjs");
const { Ended, reportOf, stopped } = require("./report.cjs");
const { requestFor } = require("./request.cjs");
const { usageTable, writeLedger } = require("./usage.cjs");

/**
 * @typedef {import("./report.cjs").Report} Report
 * @typedef {import("./report.cjs").Poll} Poll
 *
 * @typedef {object} Facts What is known about the run so far. It is reported however the step ends.
 * @property {string} [runId]
 * @property {string} [sessionId]
 * @property {string} [agentUrl]
 * @property {string} [claimUrl]
 * @property {Poll} [poll]
 * @property {import("./request.cjs").ReviewRequest} [request]
 *
 * @typedef {object} Context
 * @property {GitHub} github
 * @property {import("../event.cjs").Event} event
 * @property {import("./request.cjs").ReviewRequest} request
 * @property {number} seconds The time limit.
 * @property {AbortSignal} signal Raised at that limit, and when the job is cancelled.
 * @property {Facts} facts
 */

const DEFAULT_SECONDS = 2100;
const MAX_SECONDS = 21_600;
/** An input reaches its step as an environment variable, and Linux starts no process with one over 128 KiB. */
const MAX_OUTPUT_BYTES = 130_000;

/** @param {(context: Context) => Promise<Poll>} review */
async function run(review) {
  const startedAt = Date.now();
  const stop = new AbortController();
  const { signal } = stop;
  for (const name of ["SIGINT", "SIGTERM"]) {
    process.on(name, () => stop.abort(new Ended(stopped("cancelled", "The job was cancelled."))));
  }
  /** @type {Facts} */
  const facts = {};
  let report;
  try {
    const seconds = timeLimit();
    const timedOut = new Error(`The review timed out after ${seconds} s (timeout-seconds), and was stopped.`);
    setTimeout(() => stop.abort(timedOut), seconds * 1000).unref();
    const [github, event] = [new GitHub(signal), readEvent()];
    facts.request = await requestFor(github, event);
    facts.poll = await review({ github, event, request: facts.request, seconds, signal, facts });
    report = reportOf(facts.poll);
  } catch (error) {
    const cause = signal.aborted ? signal.reason : error;
    report = cause instanceof Ended ? cause.report : stopped("failed", job.messageOf(cause));
  }
  report.publication ??= {
    kind: report.silent ? "silent" : "note",
    head_sha: facts.request?.head_sha,
    requested_at: startedAt,
  };
  finish(report, facts);
}

function timeLimit() {
  const seconds = Number(job.input("timeout-seconds") || DEFAULT_SECONDS);
  if (Number.isInteger(seconds) && seconds >= 1 && seconds <= MAX_SECONDS) return seconds;
  throw new Error(`timeout-seconds must be a whole number from 1 to ${MAX_SECONDS}.`);
}

/**
 * @param {Report} report
 * @param {Facts} facts
 */
function finish({ outcome, markdown, silent, problem, publication }, facts) {
  const usage = facts.poll?.usage ?? facts.poll?.result?.usage;
  const review = silent ? "" : clip(markdown, MAX_OUTPUT_BYTES);
  job.setOutputs({
    outcome,
    review,
    publication: serialise(looksSecret(review) ? { ...publication, markdown: review } : publication),
    "claim-url": facts.claimUrl ?? "",
    "run-id": facts.runId ?? "",
    "session-id": facts.sessionId ?? "",
    "agent-url": facts.agentUrl ?? "",
    "pull-number": String(facts.request?.pull_number ?? ""),
    "usage-report": usage ? JSON.stringify(usage) : "",
    "usage-report-path": usage ? writeLedger(usage, facts.poll?.ledger ?? []) : "",
  });
  const heading = outcome === "succeeded" ? "## Plori review" : `## Plori review: ${outcome.replace("_", " ")}`;
  const link = facts.agentUrl && `[Open the run](${facts.agentUrl})`;
  job.summarise(paragraphs(heading, defuse(markdown), usage?.requests > 0 && usageTable(usage), link));
  if (problem) job.fail(problem);
  else if (outcome === "claim_required")
    job.command("notice", `An admin must claim this repository: ${facts.claimUrl}`);
  else job.log(outcome === "skipped" ? `Skipped. ${markdown}` : "The review is in the job summary.");
}

/**
 * The last inline comments give way if need be. Their findings are in the review's text too.
 * @param {any} publication
 * @returns {string}
 */
function serialise(publication) {
  const json = escapeLookalikes(JSON.stringify(publication));
  if (Buffer.byteLength(json) <= MAX_OUTPUT_BYTES) return json;
  return publication.comments?.length ? serialise({ ...publication, comments: publication.comments.slice(0, -1) }) : "";
}

module.exports = { run };
