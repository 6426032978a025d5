// GitHub's API, for the repository that the job runs in.

const { HttpError, parse, persist, send } = require("./http.cjs");
const job = require("./job.cjs");

const PAGE_SIZE = 100;
const FAULT_PATIENCE = 20_000;
const RATE_LIMIT_PATIENCE = 15 * 60_000;

const serverUrl = (process.env.GITHUB_SERVER_URL || "https://github.com").replace(/\/+$/, "");
const apiUrl = (process.env.GITHUB_API_URL || "https://api.github.com").replace(/\/+$/, "");
const repository = process.env.GITHUB_REPOSITORY ?? "";
const workflowRunUrl = `${serverUrl}/${repository}/actions/runs/${process.env.GITHUB_RUN_ID}`;

/**
 * How long GitHub asks us to wait, if this is a rate limit.
 * @param {HttpError} error
 */
function rateLimitWait(error) {
  if (error.status !== 403 && error.status !== 429) return undefined;
  if (error.retryAfter !== undefined) return error.retryAfter;
  const reset = Number(error.headers["x-ratelimit-reset"]);
  if (error.headers["x-ratelimit-remaining"] === "0" && reset) return Math.max(reset * 1000 - Date.now(), 1000);
  return error.status === 429 || /rate limit/i.test(error.message) ? 60_000 : undefined;
}

/**
 * Whether GitHub refused with one of these statuses, for a reason other than a rate limit.
 * @param {unknown} error
 * @param {number[]} statuses
 * @returns {error is HttpError}
 */
function isRefusal(error, ...statuses) {
  return error instanceof HttpError && statuses.includes(error.status) && rateLimitWait(error) === undefined;
}

/**
 * For `catch`: turns those refusals into undefined.
 * @param {number[]} statuses
 */
function ignoring(...statuses) {
  return (/** @type {unknown} */ error) => {
    if (!isRefusal(error, ...statuses)) throw error;
    return undefined;
  };
}

class GitHub {
  /** @param {AbortSignal} [signal] */
  constructor(signal) {
    this.token = job.input("repository-token");
    this.signal = signal;
    if (!this.token) throw new Error("The input repository-token is empty. Pass ${{ github.token }}.");
  }

  /**
   * Waits out rate limits. A POST that failed in any other way may have taken effect, so it is not repeated.
   * @param {string} method
   * @param {string} url
   * @param {unknown} [json]
   */
  #send(method, url, json, mayRepeat = method !== "POST") {
    const { token, signal } = this;
    const headers = { accept: "application/vnd.github+json", "x-github-api-version": "2022-11-28" };
    const once = () => send(method, url, { token, headers, json, signal });
    const attempt = mayRepeat ? () => persist(once, { patience: FAULT_PATIENCE, signal }) : once;
    /** @param {HttpError} error */
    const waitFor = (error) => {
      const wait = rateLimitWait(error);
      if (wait !== undefined) job.log(`GitHub's rate limit asks for a wait of ${Math.ceil(wait / 1000)} s.`);
      return wait;
    };
    return persist(attempt, { patience: RATE_LIMIT_PATIENCE, waitFor, signal });
  }

  /**
   * @param {string} method
   * @param {string} path Below the repository.
   * @param {unknown} [json]
   */
  async call(method, path, json) {
    return parse(await this.#send(method, `${apiUrl}/repos/${repository}/${path}`, json));
  }

  /**
   * Every page of a list.
   * @param {string} path
   * @param {Record<string, string>} [filter]
   * @returns {Promise<any[]>}
   */
  async list(path, filter = {}) {
    const items = [];
    for (let page = 1; ; page += 1) {
      const query = new URLSearchParams({ ...filter, per_page: `${PAGE_SIZE}`, page: `${page}` });
      const reply = await this.#send("GET", `${apiUrl}/repos/${repository}/${path}?${query}`);
      items.push(...parse(reply));
      if (!reply.headers.link?.includes('rel="next"')) return items;
    }
  }

  /**
   * The login that this token writes as. REST names a person, and only GraphQL names an app.
   * @returns {Promise<string>}
   */
  async login() {
    const refused = ignoring(400, 401, 403, 404, 405);
    if (!this.token.startsWith("ghs_")) {
      const user = await this.#send("GET", `${apiUrl}/user`).then(parse, refused);
      if (user?.login) return user.login;
    }
    const url = `${apiUrl.replace(/\/v3$/, "")}/graphql`;
    const answer = await this.#send("POST", url, { query: "{ viewer { login } }" }, true).then(parse, refused);
    return (answer?.data?.viewer?.login ?? "github-actions").replace(/(\[bot\])?$/, "[bot]");
  }

  /**
   * The pull requests whose head is that commit, newest first. Git tells even a token that may not list them.
   * @param {string} sha
   */
  async pullNumbersAt(sha) {
    const headers = { authorization: `Basic ${Buffer.from(`x-access-token:${this.token}`).toString("base64")}` };
    const url = `${serverUrl}/${repository}.git/info/refs?service=git-upload-pack`;
    const { signal } = this;
    const reply = await persist(() => send("GET", url, { headers, signal }), { patience: FAULT_PATIENCE, signal });
    const refs = [...reply.bytes.toString().matchAll(/([0-9a-f]+) refs\/pull\/(\d+)\/head\n/g)];
    return refs.flatMap(([, id, number]) => (id.endsWith(sha) ? [Number(number)] : [])).sort((a, b) => b - a);
  }
}

module.exports = { FAULT_PATIENCE, GitHub, ignoring, isRefusal, repository, serverUrl, workflowRunUrl };
