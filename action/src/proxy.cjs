// HTTPS through the proxy that a self-hosted runner names in `https_proxy`.

const https = require("node:https");

/** @param {string} name */
function variable(name) {
  return process.env[name] || process.env[name.toUpperCase()] || "";
}

/** @param {URL} url */
function bypassesProxy(url) {
  const names = [url.hostname, `${url.hostname}:${url.port || 443}`];
  return variable("no_proxy")
    .toLowerCase()
    .split(/[\s,]+/)
    .map((entry) => entry.replace(/^\*?\./, ""))
    .some((entry) => entry === "*" || (entry && names.some((name) => name === entry || name.endsWith(`.${entry}`))));
}

class TunnelAgent extends https.Agent {
  /** @param {URL} proxy */
  constructor(proxy) {
    super({ keepAlive: true });
    this.proxy = proxy;
  }

  /**
   * @param {https.RequestOptions} options
   * @param {(error: Error | null, socket?: any) => void} [done]
   */
  createConnection(options, done) {
    const { protocol, hostname, port, username, password } = this.proxy;
    const host = options.host ?? "";
    const path = `${host.includes(":") ? `[${host}]` : host}:${options.port}`;
    const credentials = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64");
    const headers = { host: path, ...(username && { "proxy-authorization": `Basic ${credentials}` }) };
    const client = protocol === "https:" ? https : require("node:http");
    const request = client.request({ method: "CONNECT", hostname, port, path, headers, agent: false, timeout: 15_000 });
    request.on("timeout", () => request.destroy(new Error("the proxy timed out")));
    request.on("error", (error) => done?.(error));
    request.on("connect", (response, socket) => {
      if (response.statusCode !== 200) {
        socket.destroy();
        return done?.(new Error(`the proxy answered ${response.statusCode}`));
      }
      done?.(null, require("node:tls").connect({ socket, host, servername: options.servername }));
    });
    request.end();
    return undefined;
  }
}

/** @type {TunnelAgent | undefined} */
let tunnel;

/**
 * Undefined for a direct connection.
 * @param {URL} url
 */
function agentFor(url) {
  const proxy = variable("https_proxy");
  if (!proxy || bypassesProxy(url)) return undefined;
  return (tunnel ??= new TunnelAgent(new URL(proxy.includes("://") ? proxy : `http://${proxy}`)));
}

module.exports = { agentFor };
