// The Plori service's API.

const { HttpError, isLoopback, parse, persist, send } = require("../http.cjs");
const job = require("../job.cjs");

/** @typedef {{ agentId: string, credential: string }} Access */

/** Long enough for a restart, and short enough that a wrong address is soon reported. */
const START_PATIENCE = 45_000;
/** The runner kills a cancelled step after ten seconds. */
const CANCEL_PATIENCE = 5000;
/** The service may wait 20 s for GitHub to answer about a claim, and then carry on without it. */
const START_TIMEOUT = 45_000;
const POLL_WAIT_SECONDS = 25;

/** @param {HttpError} error */
function waitFor(error) {
  const passes = error.isTransient || (error.status === 429 && error.body.code !== "quota_exceeded");
  return passes ? (error.retryAfter ?? 0) : undefined;
}

function apiBase() {
  const text = job.input("api-base");
  if (!text)
    throw new Error("api-base is not set. Pass the Plori service's address, or set the variable PLORI_API_BASE.");
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "https:" && !(url?.protocol === "http:" && isLoopback(url))) {
    throw new Error(
      "api-base must be an HTTPS address such as https://review.example.com, as the job's token is sent to it.",
    );
  }
  return `${url.origin}${url.pathname}`.replace(/\/+$/, "");
}

class Service {
  constructor() {
    this.base = apiBase();
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {string} field One that every true answer has.
   * @param {import("../http.cjs").Options} options
   */
  async #call(method, path, field, options) {
    const body = parse(await send(method, `${this.base}/v1/${path}`, options));
    if (body?.[field] === undefined)
      throw new HttpError(`${this.base} did not answer as a Plori service does. Check api-base.`);
    return body;
  }

  /**
   * Trades the job's OIDC identity for a capability. With an API key, it also claims the repository.
   * @param {string} apiKey
   * @param {string | undefined} command A spent quota does not refuse `dismiss`.
   * @param {AbortSignal} signal
   * @returns {Promise<{ token: string, agent_id: string, claim_url?: string }>}
   */
  exchange(apiKey, command, signal) {
    const attempt = async () => {
      // A new token for each try: the service takes each one once, and may have taken it before failing.
      const url = new URL(process.env.ACTIONS_ID_TOKEN_REQUEST_URL ?? "");
      url.searchParams.set("audience", job.input("audience") || "plori.ai");
      const minted = parse(await send("GET", url.href, { token: process.env.ACTIONS_ID_TOKEN_REQUEST_TOKEN, signal }));
      return this.#call("POST", "github/oidc/exchange", "token", {
        token: apiKey,
        json: { token: minted?.value, command },
        signal,
      });
    };
    return persist(attempt, { patience: START_PATIENCE, waitFor, signal });
  }

  /**
   * Repeating it gives the same run, and supplies the job token again.
   * @param {Access} access
   * @param {object} json
   * @param {AbortSignal} signal It spares a request under way, whose answer names the run to cancel.
   * @returns {Promise<{ run_id: string, session_id: string, session_url?: string }>}
   */
  start({ agentId, credential }, json, signal) {
    const options = { token: credential, json, timeout: START_TIMEOUT };
    const attempt = () => this.#call("POST", `agents/${encodeURIComponent(agentId)}/runs`, "run_id", options);
    return persist(attempt, { patience: START_PATIENCE, waitFor, signal });
  }

  /**
   * Waits for news of the run, through any outage, until `signal` is raised.
   * @param {Access} access
   * @param {string} runId
   * @param {number} after
   * @param {AbortSignal} signal
   */
  poll({ credential }, runId, after, signal) {
    const path = `github/runs/${encodeURIComponent(runId)}?after_seq=${after}&wait=${POLL_WAIT_SECONDS}`;
    const options = { token: credential, timeout: (POLL_WAIT_SECONDS + 10) * 1000, signal };
    return persist(() => this.#call("GET", path, "status", options), { patience: Infinity, waitFor, signal });
  }

  /**
   * Never throws: the service also cancels a run that nobody polls.
   * @param {Access} access
   * @param {string} runId
   * @returns {Promise<boolean>} Whether the service heard it.
   */
  async cancel({ agentId, credential }, runId) {
    const url = `${this.base}/v1/agents/${encodeURIComponent(agentId)}/runs/${encodeURIComponent(runId)}/cancel`;
    try {
      const attempt = () => send("POST", url, { token: credential, timeout: CANCEL_PATIENCE });
      await persist(attempt, { patience: CANCEL_PATIENCE, waitFor });
      return true;
    } catch (error) {
      job.command("warning", `Could not cancel the run. ${job.messageOf(error)}`);
      return false;
    }
  }
}

module.exports = { Service };
