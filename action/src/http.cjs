// HTTP on Node's own client. `fetch` takes several times as long to load, and ignores proxies.

const { setTimeout: sleep } = require("node:timers/promises");

/**
 * @typedef {object} Options
 * @property {string} [token]
 * @property {Record<string, string>} [headers]
 * @property {unknown} [json]
 * @property {number} [timeout] Milliseconds of silence after which the request fails.
 * @property {AbortSignal} [signal]
 *
 * @typedef {{ status: number, headers: import("node:http").IncomingHttpHeaders, bytes: Buffer }} Reply
 */

const MAX_REDIRECTS = 5;

/** A request that got no reply (status 0), or one that refused it. */
class HttpError extends Error {
  /**
   * @param {string} message
   * @param {Reply} [reply]
   */
  constructor(message, reply) {
    super(message);
    this.status = reply?.status ?? 0;
    this.headers = reply?.headers ?? {};
    this.body = (reply && parse(reply)) ?? {};
  }

  /** Whether the same request may work later. */
  get isTransient() {
    return this.status === 0 || this.status === 408 || this.status >= 500;
  }

  /** Milliseconds, if the server named a wait. */
  get retryAfter() {
    const header = this.headers["retry-after"] ?? "";
    const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
    return Number.isNaN(wait) ? undefined : Math.max(wait, 0);
  }
}

/**
 * @param {Reply} reply
 * @returns {any} The JSON body, if it is one.
 */
function parse(reply) {
  try {
    return JSON.parse(reply.bytes.toString());
  } catch {
    return undefined;
  }
}

/** @param {URL} url */
function isLoopback(url) {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
}

/**
 * @param {string} method
 * @param {URL} url
 * @param {Options} options
 * @returns {Promise<Reply>}
 */
function exchange(method, url, { token, headers, json, timeout = 15_000, signal }) {
  const secure = url.protocol === "https:";
  const agent = secure ? require("./proxy.cjs").agentFor(url) : undefined;
  const allHeaders = {
    "user-agent": "plori-action",
    accept: "application/json",
    ...(token && { authorization: `Bearer ${token}` }),
    ...(json !== undefined && { "content-type": "application/json" }),
    ...headers,
  };
  return new Promise((resolve, reject) => {
    /** @param {NodeJS.ErrnoException} error */
    const fail = (error) => reject(new HttpError(`No answer from ${url.origin}: ${error.message || error.code}.`));
    const client = secure ? require("node:https") : require("node:http");
    const request = client.request(url, { method, headers: allHeaders, agent, signal }, (response) => {
      /** @type {Buffer[]} */
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk)).on("error", fail);
      response.on("end", () => {
        resolve({ status: response.statusCode ?? 0, headers: response.headers, bytes: Buffer.concat(chunks) });
      });
    });
    request.setTimeout(timeout, () => request.destroy(new Error("timed out")));
    request.on("error", fail).end(json === undefined ? undefined : JSON.stringify(json));
  });
}

/**
 * Follows redirects, but takes no credential or body to another origin.
 * @param {string} method
 * @param {string} address
 * @param {Options} [options]
 * @returns {Promise<Reply>} A 2xx reply.
 */
async function send(method, address, options = {}) {
  let url = new URL(address);
  for (let redirects = 0; ; redirects += 1) {
    const reply = await exchange(method, url, options);
    if (reply.status < 300) return reply;
    const next = reply.status < 400 && reply.headers.location && new URL(reply.headers.location, url);
    const isAnonymous = method === "GET" && !options.token && !options.headers;
    const mayFollow = next && (next.origin === url.origin || (isAnonymous && next.protocol === url.protocol));
    if (!mayFollow || redirects === MAX_REDIRECTS) throw new HttpError(describe(url, reply), reply);
    url = next;
  }
}

/**
 * @param {URL} url
 * @param {Reply} reply
 */
function describe(url, reply) {
  const body = parse(reply);
  const details = Array.isArray(body?.errors) ? body.errors : [];
  const reasons = [body?.error ?? body?.message, ...details.map((/** @type {any} */ it) => it?.message ?? it)];
  const reason = reasons.filter((it) => typeof it === "string").join(": ");
  return `${url.host} answered ${reply.status}${reason ? `: ${reason}` : "."}`;
}

/**
 * Runs `attempt` until it works, `waitFor` gives its error no wait, or the next try would start too late.
 * @template T
 * @param {() => Promise<T>} attempt
 * @param {{ patience: number, waitFor?: (error: HttpError) => number | undefined, signal?: AbortSignal }} policy
 *   `patience` is in milliseconds. By default, transient errors are tried again.
 * @returns {Promise<T>}
 */
async function persist(attempt, { patience, waitFor = (error) => (error.isTransient ? 0 : undefined), signal }) {
  const deadline = Date.now() + patience;
  for (let backOff = 100; ; backOff = Math.min(backOff * 2, 2000)) {
    try {
      return await attempt();
    } catch (error) {
      signal?.throwIfAborted();
      const asked = error instanceof HttpError ? waitFor(error) : undefined;
      const wait = Math.max(asked ?? 0, backOff * (0.5 + Math.random() / 2));
      if (asked === undefined || Date.now() + wait > deadline) throw error;
      await sleep(wait, undefined, { signal });
    }
  }
}

module.exports = { HttpError, isLoopback, parse, persist, send };
