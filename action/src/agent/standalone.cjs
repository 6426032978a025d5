// Mode `standalone`: reviews on the runner with `plori runner` and the repository's own model key.

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { createInterface } = require("node:readline");
const { dismissalsOn } = require("../commands.cjs");
const { parseComment, REVIEW_MARKER } = require("../comment/layout.cjs");
const { GitHub, serverUrl, workflowRunUrl } = require("../github.cjs");
const job = require("../job.cjs");
const { findBinary } = require("./release.cjs");
const { withoutCredential } = require("./request.cjs");

/** @typedef {import("./report.cjs").Poll} Poll */

const DISMISSALS_WANTED = '{"terminal":false}\n';
/** A finished review waits no longer than this for GitHub to list the dismissals. */
const DISMISSALS_PATIENCE = 20_000;

/**
 * @param {import("./step.cjs").Context} context
 * @returns {Promise<Poll>}
 */
async function review({ github, event, request, seconds, signal }) {
  if (!process.env.LLM_BASE_URL && !process.env.LLM_MODEL) {
    throw withoutCredential(
      event,
      request,
      "No model is set. Add the secrets LLM_BASE_URL, LLM_MODEL and LLM_API_KEY.",
    );
  }
  const startedAt = Date.now();
  const [binary, state] = await Promise.all([findBinary(signal), earlierState(github, request.pull_number)]);
  // Its own limit comes first, so that it can still say what it used.
  const ownSeconds = Math.max(1, Math.floor(seconds * 0.98 - (Date.now() - startedAt) / 1000));
  const order = {
    review: request,
    github_server_url: serverUrl,
    earlier_state: state,
    run_url: workflowRunUrl,
    max_turn_seconds: ownSeconds,
    ask_for_dismissals: Boolean(request.pull_number),
  };
  return withoutModelSecrets(await runBinary(binary, order, github.token, signal));
}

/**
 * The binary checks the signature, so a forged comment costs no more than a full review.
 * @param {import("../github.cjs").GitHub} github
 * @param {number} [pullNumber]
 */
async function earlierState(github, pullNumber) {
  const comments = pullNumber ? await github.list(`issues/${pullNumber}/comments`) : [];
  const marked = comments.filter(({ body }) => body?.startsWith(REVIEW_MARKER) && parseComment(body).state);
  // This job cannot tell which identity posts. A person's copy of the comment can only be younger than ours.
  const ours = marked.findLast(({ user }) => user?.type === "Bot") ?? marked[0];
  return ours ? parseComment(ours.body).state : null;
}

/**
 * The comments are their record, so one that overlaps a review is not lost with the state that it amended.
 * @param {number} pullNumber
 */
async function currentDismissals(pullNumber) {
  try {
    return await dismissalsOn(new GitHub(AbortSignal.timeout(DISMISSALS_PATIENCE)), pullNumber);
  } catch (error) {
    job.command("warning", `Recent dismissals could not be read, and count from the next run. ${job.messageOf(error)}`);
    return [];
  }
}

/**
 * @param {string} binary
 * @param {{ review: import("./request.cjs").ReviewRequest }} order
 * @param {string} token
 * @param {AbortSignal} signal
 * @returns {Promise<Poll>}
 */
async function runBinary(binary, order, token, signal) {
  signal.throwIfAborted();
  const inherited = Object.entries(process.env).filter(([name]) => !/^(INPUT|ACTIONS)_/.test(name));
  const child = spawn(binary, ["runner"], { env: { ...Object.fromEntries(inherited), GITHUB_TOKEN: token } });
  signal.addEventListener("abort", () => child.kill("SIGTERM"));
  // If it exits without reading, its exit status tells more than the broken pipe.
  child.stdin.on("error", () => {}).write(JSON.stringify(order));
  let lastLine = "";
  createInterface({ input: child.stderr }).on("line", (line) => job.log((lastLine = line)));
  const lastPoll = async () => {
    let output = "";
    for await (const chunk of child.stdout.setEncoding("utf8")) {
      output += chunk;
      if (output !== DISMISSALS_WANTED) continue;
      child.stdin.end(JSON.stringify(await currentDismissals(Number(order.review.pull_number))));
    }
    return JSON.parse(output.replace(DISMISSALS_WANTED, ""));
  };
  const [poll, [code, killedBy]] = await Promise.all([lastPoll().catch(() => null), once(child, "close")]);
  signal.throwIfAborted();
  if (!poll) throw new Error(`plori ended without a result (${killedBy ?? `exit code ${code}`}). ${lastLine}`);
  return /** @type {Poll} */ (poll);
}

/**
 * The model's name and address are secrets of the workflow, and GitHub drops a job output that holds one.
 * @param {Poll} poll
 * @returns {Poll}
 */
function withoutModelSecrets(poll) {
  const secrets = ["LLM_API_KEY", "LLM_BASE_URL", "LLM_MODEL"]
    .map((name) => ({ name, value: process.env[name]?.trim() ?? "" }))
    .filter(({ value }) => value);
  /** @param {string} text */
  const masked = (text) => secrets.reduce((rest, { name, value }) => rest.replaceAll(value, () => `$${name}`), text);
  /** @param {{ body?: string, note?: string }} part Masking would spoil a suggestion, and the comment has it all. */
  const isClean = ({ body, note }) => secrets.every(({ value }) => !(body ?? note)?.includes(value));
  const { message, result, usage } = poll;
  if (result) {
    const { publication } = result;
    result.markdown = masked(result.markdown);
    publication.comments = publication.comments.filter(isClean);
    publication.threads = publication.threads.filter(isClean);
    // A short name turns up in Base64 by chance. The comment job takes the spaces out again.
    for (const { value } of secrets) publication.state = publication.state?.replaceAll(value, [...value].join(" "));
  }
  return { ...poll, message: message && masked(message), usage: usage && { ...usage, models: undefined } };
}

module.exports = { review };
