// Mode `agent`: has a Plori service do the review, and waits for it.

const { setTimeout: sleep } = require("node:timers/promises");
const { serverUrl } = require("../github.cjs");
const { HttpError } = require("../http.cjs");
const job = require("../job.cjs");
const { safeUrl } = require("../text.cjs");
const { claimRequired, Ended, limitReached } = require("./report.cjs");
const { withoutCredential } = require("./request.cjs");
const { Service } = require("./service.cjs");

/**
 * @typedef {import("./step.cjs").Context} Context
 * @typedef {import("./service.cjs").Access} Access
 * @typedef {{ service: Service, access: Access, start: object, id: string, after: number }} Run
 */

const QUIET_POLL_INTERVAL = 500;
const LAST_POLL_TIME = 2000;

/** @param {Context} context */
async function review(context) {
  const { facts, signal } = context;
  const run = await begin(context).catch((error) => {
    throw explainRefusal(error, facts);
  });
  let ended = true;
  try {
    return await follow(run, facts, signal);
  } catch (error) {
    ended = await run.service.cancel(run.access, run.id);
    // The last page says what the run had used.
    if (ended) await follow(run, facts, AbortSignal.timeout(LAST_POLL_TIME)).catch(() => {});
    throw error;
  } finally {
    if (ended) job.saveState({ unfinished_run: "" });
  }
}

/**
 * @param {Context} context
 * @returns {Promise<Run>}
 */
async function begin({ github, event, request, signal, facts }) {
  const [apiKey, agentId] = [job.input("plori-api-key"), job.input("agent-id")];
  const byKey = Boolean(apiKey && agentId);
  if (!byKey && !process.env.ACTIONS_ID_TOKEN_REQUEST_URL) {
    const mistake = agentId
      ? "agent-id needs plori-api-key too (the workflow's secret PLORI_API_KEY), or else the permission `id-token: write`."
      : "The job has no OIDC token. Give it the permission `id-token: write`, or pass plori-api-key and agent-id.";
    throw withoutCredential(event, request, mistake);
  }
  const service = new Service();
  let access = { agentId, credential: apiKey };
  if (!byKey) {
    const granted = await service.exchange(apiKey, request.command, signal);
    job.command("add-mask", granted.token);
    access = { agentId: granted.agent_id, credential: granted.token };
    facts.claimUrl = safeUrl(granted.claim_url);
  }
  const { GITHUB_RUN_ID, GITHUB_RUN_ATTEMPT } = process.env;
  const start = {
    // Matrix jobs and repeated steps share every id that the runner gives.
    idempotency_key: `github-${GITHUB_RUN_ID}-${GITHUB_RUN_ATTEMPT}-${Math.random().toString(36).slice(2)}`,
    github_token: github.token,
    github_server_url: serverUrl,
    review: request,
  };
  const started = await service.start(access, start, signal);
  const capability = byKey ? undefined : access.credential;
  job.saveState({ unfinished_run: JSON.stringify({ agentId: access.agentId, runId: started.run_id, capability }) });
  Object.assign(facts, {
    runId: started.run_id,
    sessionId: started.session_id,
    agentUrl: safeUrl(started.session_url),
  });
  job.log(`Watch the review: ${facts.agentUrl}`);
  return { service, access, start, id: started.run_id, after: 0 };
}

/**
 * A missing claim or a spent quota is no fault of the pull request's, so neither fails its check.
 * @param {unknown} error
 * @param {import("./step.cjs").Facts} facts
 */
function explainRefusal(error, facts) {
  if (!(error instanceof HttpError)) return error;
  if (error.status === 402 && safeUrl(error.body.claim_url)) {
    facts.claimUrl = safeUrl(error.body.claim_url);
    return new Ended(claimRequired(facts.claimUrl));
  }
  return error.status === 429 ? new Ended(limitReached(error.body.error ?? error.message)) : error;
}

/**
 * @param {Run} run
 * @param {import("./step.cjs").Facts} facts
 * @param {AbortSignal} signal
 * @returns {Promise<import("./report.cjs").Poll>}
 */
async function follow(run, facts, signal) {
  for (;;) {
    const askedAt = Date.now();
    const page = await run.service.poll(run.access, run.id, run.after, signal);
    const events = page.events ?? [];
    for (const { event_type: type, data } of events) {
      if (type === "STEP_STARTED") job.log(`Step: ${data.stepName}`);
    }
    run.after = page.after_seq ?? run.after;
    facts.poll = page;
    if (page.terminal) return page;
    if (page.token_required) await supplyToken(run, signal);
    // A service that is shutting down, or short of the token, answers at once with nothing new.
    if (events.length === 0)
      await sleep(Math.max(0, askedAt + QUIET_POLL_INTERVAL - Date.now()), undefined, { signal });
  }
}

/**
 * @param {Run} run
 * @param {AbortSignal} signal
 */
async function supplyToken(run, signal) {
  job.log("The service lost its copy of the job's token. Sending it again.");
  // If this fails, the next poll says whether it is still needed.
  await run.service.start(run.access, run.start, signal).catch((error) => job.log(job.messageOf(error)));
}

module.exports = { review };
