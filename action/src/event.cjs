// The event that started the job, and the pull request that it is about.

const { readFileSync } = require("node:fs");
const { ignoring } = require("./github.cjs");

/**
 * @typedef {{ login: string, type: string }} Account
 * @typedef {{ sha: string, ref: string, repo: { id: number, full_name: string } | null }} Branch
 *
 * @typedef {object} PullRequest
 * @property {number} number
 * @property {string} state
 * @property {string} title
 * @property {string | null} body
 * @property {Account | null} user
 * @property {boolean} [draft]
 * @property {{ name: string }[]} [labels]
 * @property {string} created_at
 * @property {Branch} base
 * @property {Branch} head
 *
 * @typedef {{ name: string, payload: any }} Event
 */

/** @returns {Event} */
function readEvent() {
  const path = process.env.GITHUB_EVENT_PATH;
  if (!path) throw new Error("GITHUB_EVENT_PATH is not set: this Action runs only in a GitHub Actions job.");
  return { name: process.env.GITHUB_EVENT_NAME ?? "", payload: JSON.parse(readFileSync(path, "utf8")) };
}

/**
 * The open pull request whose workflow this `workflow_run` follows. For a fork, the event does not name it.
 * @param {import("./github.cjs").GitHub} github
 * @param {Event} event
 * @returns {Promise<PullRequest | undefined>}
 */
async function pullOfWorkflowRun(github, event) {
  const { event: cause, head_repository: source, head_branch: branch, head_sha: sha } = event.payload.workflow_run;
  if (cause !== "pull_request" || !source) return undefined;
  const head = `${source.full_name.split("/")[0]}:${branch}`;
  /** @type {PullRequest[]} */
  const candidates =
    (await github.list("pulls", { state: "open", head }).catch(ignoring(403, 404))) ??
    (await Promise.all((await github.pullNumbersAt(sha)).map((number) => github.call("GET", `pulls/${number}`))));
  const pulls = candidates.filter(
    (it) => it.state === "open" && it.head.repo?.id === source.id && it.head.ref === branch,
  );
  return pulls.find((pull) => pull.head.sha === sha) ?? pulls[0];
}

module.exports = { pullOfWorkflowRun, readEvent };
