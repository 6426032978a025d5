const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const { join } = require("node:path");
const { test } = require("node:test");
const { listen, node, scratch } = require("./harness.cjs");

test("HTTPS works with a private CA, directly and through a proxy", async (t) => {
  const folder = scratch(t);
  const [key, cert] = [join(folder, "key"), join(folder, "cert")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(" ");
  execFileSync("openssl", [...request, "-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", cert], {
    stdio: "pipe",
  });
  const tls = { key: readFileSync(key), cert: readFileSync(cert) };
  const port = await listen(
    t,
    https.createServer(tls, (_, response) => response.end("hello")),
  );

  const tunnels = [];
  const proxy = http.createServer().on("connect", ({ url, headers }, client) => {
    if (headers["proxy-authorization"] !== `Basic ${btoa("ann:p@ss")}`) return client.end("HTTP/1.1 407 Who\r\n\r\n");
    tunnels.push(url);
    const upstream = net.connect(port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    client
      .on("error", () => upstream.destroy())
      .pipe(upstream)
      .on("error", () => client.destroy())
      .pipe(client);
  });
  const address = `127.0.0.1:${await listen(t, proxy)}`;
  const script = `require("./src/http.cjs").send("GET", process.argv[1]).then((it) => it.bytes, String).then((it) => console.log("" + it))`;
  const get = async (env, host = "localhost") =>
    (await node(["-e", script, `https://${host}:${port}`], env)).log.trim();
  const proxied = { NODE_EXTRA_CA_CERTS: cert, HTTPS_PROXY: `http://ann:p%40ss@${address}` };

  assert.equal(await get({ ...proxied, no_proxy: "other.test, .localhost" }), "hello");
  assert.deepEqual(tunnels, []);
  assert.equal(await get({ ...proxied, no_proxy: "host" }), "hello");
  assert.deepEqual(tunnels, [`localhost:${port}`]);
  assert.match(await get({ HTTPS_PROXY: proxied.HTTPS_PROXY }), /self.signed certificate/);
  assert.match(await get(proxied, "127.0.0.1"), /does not match certificate/);
  assert.match(await get({ https_proxy: address }), /the proxy answered 407/);
});
