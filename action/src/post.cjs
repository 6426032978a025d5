// Runs after a failed or cancelled job, in case the main step was killed before it could cancel its run.

const job = require("./job.cjs");

const unfinished = job.savedState("unfinished_run");
if (unfinished) {
  const { agentId, runId, capability } = JSON.parse(unfinished);
  const { Service } = require("./agent/service.cjs");
  new Service().cancel({ agentId, credential: capability || job.input("plori-api-key") }, runId);
}
