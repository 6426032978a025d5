const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const { existsSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { test } = require("node:test");
const { TARGETS } = require("../src/agent/release.cjs");
const { scratch, serve, step } = require("./harness.cjs");

const NAME = `plori-${TARGETS[`${process.platform} ${process.arch}`]}.tar.gz`;
const POLL = JSON.stringify({
  status: "completed",
  result: { outcome: "succeeded", markdown: "Reviewed.", publication: { comments: [], threads: [] } },
});

/** Runs standalone mode on a release whose `plori` is that script. */
async function standalone(t, script, listing = (sum) => `${sum}  ${NAME}\n`) {
  const folder = scratch(t);
  writeFileSync(join(folder, "plori"), `#!/bin/sh\ntouch ${folder}/ran\n${script}\n`, { mode: 0o755 });
  const archive = execFileSync("tar", ["-czf", "-", "-C", folder, "plori"]);
  const sums = listing(createHash("sha256").update(archive).digest("hex"));
  // GitHub serves a release's files from another host.
  const storage = await serve(t, ({ path }) => [200, path.endsWith(NAME) ? archive : sums]);
  const github = await serve(t, ({ path }) =>
    path.startsWith("/repos/") ? [200, []] : [302, "", { location: storage.url + path }],
  );
  const inputs = { mode: "standalone", "release-url": `${github.url}/v1/` };
  const result = await step(t, github, inputs, { LLM_MODEL: "some-model", ACTIONS_RUNTIME_TOKEN: "runtime" });
  return { ...result, ran: existsSync(join(folder, "ran")), storage };
}

test("a download that matches its checksum runs, with the job token and none of the runner's", async (t) => {
  const check = `[ "$1 $GITHUB_TOKEN $ACTIONS_RUNTIME_TOKEN" = "runner ghs_job " ] || exit 1`;
  const { outputs, log, storage } = await standalone(t, `${check}; echo '::error::planted' >&2; echo '${POLL}'`);
  assert.deepEqual([outputs.outcome, outputs.review], ["succeeded", "Reviewed."], log);
  assert.match(log, /planted/);
  assert.doesNotMatch(log, /^::error/m);
  assert.ok(storage.requests.every(({ headers }) => !headers.authorization));
});

test("any other download is not run", async (t) => {
  for (const listing of [() => `${"0".repeat(64)}  ${NAME}`, (sum) => `${sum}  other.tar.gz`, () => ""]) {
    const { outputs, ran } = await standalone(t, `echo '${POLL}'`, listing);
    assert.deepEqual([outputs.outcome, ran], ["failed", false]);
    assert.match(outputs.review, /checksum/);
  }
});

test("a binary that gives no result fails the step with its last words", async (t) => {
  const { passed, outputs } = await standalone(t, "echo 'git is not installed' >&2; exit 2");
  assert.equal(passed, false);
  assert.match(outputs.review, /exit code 2.*git is not installed/);
});
