// Answers that the real service cannot be made to give on demand.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { PULL_REQUEST, serve, step } = require("./harness.cjs");

const result = { outcome: "succeeded", markdown: "No actionable findings.", publication: { kind: "review" } };
const ended = (fields) => [200, { status: "completed", terminal: true, events: [], result, ...fields }];

/** Each list is answered in order, and then that request succeeds. */
async function review(t, { exchanges = [], starts = [], polls = [] }, inputs = {}, env = {}, payload = PULL_REQUEST) {
  let minted = 0;
  const next = (list, usual) => (list.length > 0 ? list.shift() : usual);
  const server = await serve(t, ({ path }) => {
    if (path.startsWith("/token")) return [200, { value: `jwt-${(minted += 1)}` }];
    if (path.endsWith("/exchange")) return next(exchanges, [200, { token: "plori_ghr_1", agent_id: "a" }]);
    if (path.endsWith("/runs")) return next(starts, [202, { run_id: "r", session_id: "s" }]);
    return path.endsWith("/cancel") ? [200, {}] : next(polls, ended());
  });
  const oidc = { ACTIONS_ID_TOKEN_REQUEST_URL: `${server.url}/token?v=2`, ACTIONS_ID_TOKEN_REQUEST_TOKEN: "job" };
  const outcome = await step(t, server, { "api-base": server.url, ...inputs }, { ...oidc, ...env }, payload);
  return { ...outcome, sent: (part) => server.requests.filter(({ path }) => path.includes(part)) };
}

test("the request carries the event and the settings that are not blank", async (t) => {
  const inputs = { "max-comments": "0", "fail-on-high": " ", prompt: "Mind the cents." };
  const { sent } = await review(t, {}, inputs, { GITHUB_RUN_ATTEMPT: "2" });
  assert.equal(sent("/token")[0].path, "/token?v=2&audience=plori.ai");
  assert.deepEqual(sent("/agents/a/runs")[0].json.review, {
    repository: "octo/shop",
    pull_number: 7,
    base_sha: "a".repeat(40),
    head_sha: "b".repeat(40),
    title: "Add coupons",
    body: "",
    author: { login: "dev", type: "User" },
    from_fork: false,
    draft: false,
    labels: ["cart"],
    trigger: "rerun",
    command: "review",
    prompt: "Mind the cents.",
    settings: { "max-comments": "0" },
  });
});

test("a deleted fork is still a fork", async (t) => {
  const payload = structuredClone(PULL_REQUEST);
  payload.pull_request.head.repo = null;
  const { sent } = await review(t, {}, {}, {}, payload);
  assert.equal(sent("/agents/a/runs")[0].json.review.from_fork, true);
});

test("faults are ridden out with a new OIDC token, the same key and the same place in the feed", async (t) => {
  const step1 = { event_type: "STEP_STARTED", data: { stepName: "x\n::error::planted" } };
  const { passed, outputs, log, sent } = await review(t, {
    exchanges: [undefined, [429, { code: "rate_limited" }, { "retry-after": "0" }]],
    starts: [[502, "<html>Bad Gateway</html>"]],
    polls: [[200, { status: "running", after_seq: 4, events: [step1] }], undefined, [503, {}], [200, "<html>"]],
  });
  assert.deepEqual([passed, outputs.outcome], [true, "succeeded"], log);
  assert.deepEqual(
    sent("/exchange").map(({ json }) => json.token),
    ["jwt-1", "jwt-2", "jwt-3"],
  );
  assert.deepEqual(sent("/agents/a/runs")[0].json, sent("/agents/a/runs")[1].json);
  assert.equal(sent("after_seq=4").length, 4);
  assert.doesNotMatch(log, /^::error/m);
});

test("each cause has its outcome", async (t) => {
  for (const [status, cause, outcome] of [
    ["cancelled", "user_stop", "cancelled"],
    ["cancelled", "time_limit", "failed"],
    ["completed", null, "failed"],
  ]) {
    const { passed, outputs } = await review(t, { polls: [ended({ status, cause, result: null })] });
    assert.deepEqual([passed, outputs.outcome, outputs["run-id"]], [false, outcome, "r"]);
  }
});

test("a claim can be asked for at the start too", async (t) => {
  const { passed, outputs } = await review(t, { starts: [[402, { claim_url: "https://plori.test/claim" }]] });
  assert.deepEqual(
    [passed, outputs.outcome, outputs["claim-url"]],
    [true, "claim_required", "https://plori.test/claim"],
  );
});

test("a run that can no longer be polled is cancelled", async (t) => {
  const { outputs, sent } = await review(t, { polls: [[401, { error: "The capability expired." }]] });
  assert.deepEqual([outputs.outcome, sent("/cancel").length], ["failed", 1]);
});

test("a redirect does not take the job's token elsewhere", async (t) => {
  const elsewhere = await serve(t, () => [200, {}]);
  const { outputs } = await review(t, { starts: [[307, {}, { location: elsewhere.url }]] });
  assert.deepEqual([outputs.outcome, elsewhere.requests], ["failed", []]);
});

test("unknown counts are not shown as zero", async (t) => {
  const usage = { requests: 2, requests_without_counts: 1, input_tokens: 1234567, output_tokens: null, cost_usd: 0.5 };
  const { summary } = await review(t, { polls: [ended({ usage })] });
  assert.match(summary, /\| 2 \| 1,234,567 \| unknown \| unknown \| unknown \| 0.0 s \| 1 \| \$0.5000 \|/);
});

test("an oversized publication loses its last inline comments and nothing else", async (t) => {
  const publication = { kind: "review", block: true, comments: Array(3).fill({ body: "界".repeat(20_000) }) };
  const { outputs } = await review(t, { polls: [ended({ result: { ...result, publication } })] });
  assert.deepEqual(JSON.parse(outputs.publication), { ...publication, comments: publication.comments.slice(0, 2) });
});
