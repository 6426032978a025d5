const { execFile } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { text } = require("node:stream/consumers");

const repo = { id: 1, full_name: "octo/shop" };
const PULL_REQUEST = {
  action: "opened",
  pull_request: {
    number: 7,
    title: "Add coupons",
    body: null,
    user: { login: "dev", type: "User" },
    labels: [{ name: "cart" }],
    base: { sha: "a".repeat(40), ref: "main", repo },
    head: { sha: "b".repeat(40), ref: "coupons", repo },
  },
};

function scratch(t) {
  const folder = fs.mkdtempSync(join(tmpdir(), "plori-action-"));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return server.address().port;
}

/** A loopback server. `answer` gives `[status, body, headers]`, or nothing to drop the connection. */
async function serve(t, answer) {
  const requests = [];
  const server = http.createServer(async (request, response) => {
    const body = await text(request);
    const seen = { path: request.url, headers: request.headers, json: body ? JSON.parse(body) : undefined };
    requests.push(seen);
    const [status, reply, headers] = answer(seen) ?? [];
    if (!status) return request.socket.destroy();
    response
      .writeHead(status, headers)
      .end(typeof reply === "string" || Buffer.isBuffer(reply) ? reply : JSON.stringify(reply));
  });
  return { url: `http://127.0.0.1:${await listen(t, server)}`, requests };
}

/** Runs Node with only these variables, and gives whether it passed and what it printed. */
function node(args, env) {
  return new Promise((resolve) => {
    execFile(process.execPath, args, { env, cwd: join(__dirname, "..") }, (error, stdout, stderr) => {
      resolve({ passed: !error, log: stdout + stderr });
    });
  });
}

/** Runs the Action, with `server` as its GitHub. */
async function step(t, server, inputs, env = {}, payload = PULL_REQUEST) {
  const folder = scratch(t);
  fs.writeFileSync(join(folder, "event"), JSON.stringify(payload));
  const all = Object.entries({ "repository-token": "ghs_job", ...inputs });
  const result = await node(["src/main.cjs"], {
    ...Object.fromEntries(all.map(([name, value]) => [`INPUT_${name.toUpperCase()}`, value])),
    PATH: "/usr/bin:/bin",
    RUNNER_TEMP: folder,
    GITHUB_API_URL: server.url,
    GITHUB_SERVER_URL: server.url,
    GITHUB_REPOSITORY: repo.full_name,
    GITHUB_EVENT_NAME: "pull_request",
    GITHUB_EVENT_PATH: join(folder, "event"),
    GITHUB_OUTPUT: join(folder, "output"),
    GITHUB_STEP_SUMMARY: join(folder, "summary"),
    ...env,
  });
  const read = (name) => fs.readFileSync(join(folder, name), "utf8");
  const outputs = [...read("output").matchAll(/^([\w-]+)<<(\w+)\n(.*?)\n\2$/gms)].map(([, name, , value]) => [
    name,
    value,
  ]);
  return { ...result, outputs: Object.fromEntries(outputs), summary: read("summary") };
}

module.exports = { listen, node, PULL_REQUEST, scratch, serve, step };
