// Turns the job's event and inputs into a review request, or into the reason why there is nothing to review.

const { commandOf, objectionTo } = require("../commands.cjs");
const { pullOfWorkflowRun } = require("../event.cjs");
const { repository } = require("../github.cjs");
const job = require("../job.cjs");
const { Ended, skipped } = require("./report.cjs");

/**
 * @typedef {import("../event.cjs").Event} Event
 * @typedef {import("../event.cjs").PullRequest} PullRequest
 * @typedef {import("../github.cjs").GitHub} GitHub
 * @typedef {{ base_sha: string, head_sha: string, pull_number?: number, from_fork: boolean, command?: string }} Subject
 * @typedef {Subject & { repository: string, prompt: string, settings: Record<string, string> }} ReviewRequest
 */

/** The reviewer parses these, so they travel as the strings they are. */
const SETTINGS = [
  "agent-max-diff-size",
  "agent-max-turns",
  "agent-mode",
  "bot-allowlist",
  "bot-review-policy",
  "config-file",
  "env",
  "estimated-request-token-budget",
  "fail-on-high",
  "json-response-mode",
  "llm-temperature",
  "llm-timeout-ms",
  "max-comments",
  "max-diff-size",
  "max-output-tokens",
  "reasoning-effort",
  "request-changes",
  "review-drafts",
  "review-instructions-file",
  "review-on-synchronize",
  "run-token-budget",
  "services",
  "setup",
  "skip-labels",
  "skip-paths",
];

const OPENING_WINDOW = 60_000;

/**
 * @param {GitHub} github
 * @param {Event} event
 * @returns {Promise<ReviewRequest>}
 */
async function requestFor(github, event) {
  const subject = await subjectOf(github, event);
  const settings = Object.fromEntries(SETTINGS.map((name) => [name, job.input(name)]).filter(([, value]) => value));
  return { repository, ...subject, prompt: job.input("prompt"), settings };
}

/**
 * @param {GitHub} github
 * @param {Event} event
 * @returns {Promise<Subject>}
 */
async function subjectOf(github, event) {
  const { name, payload } = event;
  if (name === "pull_request_target") {
    throw new Error(
      "Plori does not run on pull_request_target, which hands this repository's credentials to a fork's pull request. " +
        "Use pull_request. For forks, comment /review, or add a workflow_run trigger with `plori init --forks`.",
    );
  }
  if (name === "issue_comment") return commanded(github, event);
  if (name === "workflow_run") return afterWorkflowRun(github, event);
  if (payload.action === "closed") throw new Ended(skipped("The pull request is closed."));
  return payload.pull_request ? describePull(payload.pull_request, payload.action) : commitRange(github, event);
}

/**
 * @param {GitHub} github
 * @param {Event} event
 */
async function commanded(github, event) {
  const command = commandOf(event);
  if (!command || command.name === "help") throw new Ended(skipped("The comment does not ask for a review."));
  const objection = await objectionTo(github, event.payload.comment.user);
  if (objection) throw new Ended(skipped(objection));
  const pull = await github.call("GET", `pulls/${event.payload.issue.number}`);
  const { name, findingId, reason } = command;
  return { ...describePull(pull), trigger: "comment", command: name, finding_id: findingId, reason };
}

/**
 * @param {GitHub} github
 * @param {Event} event
 */
async function afterWorkflowRun(github, event) {
  const run = event.payload.workflow_run;
  const pull = await pullOfWorkflowRun(github, event);
  if (!pull || pull.head.sha !== run.head_sha) {
    throw new Ended(skipped("That workflow run's commit is not the head of an open pull request."));
  }
  // The event does not say what happened to the pull request, but its opening starts a run at once.
  const opened = Date.parse(run.created_at) - Date.parse(pull.created_at) < OPENING_WINDOW;
  return describePull(pull, opened ? "opened" : "synchronize");
}

/**
 * @param {PullRequest} pull
 * @param {string} [action]
 */
function describePull(pull, action) {
  return {
    pull_number: pull.number,
    base_sha: pull.base.sha,
    head_sha: pull.head.sha,
    title: pull.title,
    body: pull.body ?? "",
    author: authorOf(pull.user),
    // A deleted fork is null.
    from_fork:
      !pull.head.repo ||
      pull.head.repo.id !== pull.base.repo?.id ||
      pull.head.repo.full_name !== pull.base.repo.full_name,
    draft: pull.draft ?? false,
    labels: (pull.labels ?? []).map((label) => label.name),
    trigger: triggerOf(action),
    command: "review",
  };
}

/**
 * Without a pull request: what was pushed or queued for merging, or else the job's one commit.
 * @param {GitHub} github
 * @param {Event} event
 */
async function commitRange(github, { payload }) {
  if (payload.deleted) throw new Ended(skipped("The push deleted its branch."));
  const head = payload.merge_group?.head_sha ?? process.env.GITHUB_SHA;
  const before = payload.merge_group?.base_sha ?? payload.before ?? "";
  const base = /[^0]/.test(before) ? before : (await github.call("GET", `git/commits/${head}`)).parents[0]?.sha;
  if (!base) throw new Ended(skipped("The commit has no parent to compare it with."));
  // The merge queue also holds commits from forks.
  const fromFork = Boolean(payload.merge_group);
  return {
    base_sha: base,
    head_sha: head,
    author: authorOf(payload.sender),
    from_fork: fromFork,
    trigger: triggerOf(),
  };
}

/** @param {import("../event.cjs").Account | null} [account] Null once it is deleted. */
function authorOf(account) {
  return account ? { login: account.login, type: account.type } : undefined;
}

/** @param {string} [action] */
function triggerOf(action) {
  return Number(process.env.GITHUB_RUN_ATTEMPT) > 1 ? "rerun" : action;
}

/**
 * For a job that lacks its credential. GitHub withholds them from forks and Dependabot, which is nobody's mistake.
 * @param {Event} event
 * @param {ReviewRequest} request
 * @param {string} mistake What to say in any other job.
 */
function withoutCredential(event, request, mistake) {
  const advice = "A maintainer can comment `/review` on it to have it reviewed.";
  if (event.payload.pull_request && request.from_fork) {
    return new Ended(
      skipped(`This pull request comes from a fork, and GitHub gives its jobs no credentials. ${advice}`),
    );
  }
  if (event.payload.pull_request && process.env.GITHUB_ACTOR === "dependabot[bot]") {
    return new Ended(skipped(`Dependabot's jobs get only Dependabot's own secrets. ${mistake} ${advice}`));
  }
  return new Error(mistake);
}

module.exports = { requestFor, SETTINGS, withoutCredential };
