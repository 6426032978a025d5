// Mode `comment`: posts what the reviewing job handed over. It talks only to GitHub, and never approves.

const { pullOfWorkflowRun, readEvent } = require("../event.cjs");
const { FAULT_PATIENCE, GitHub, isRefusal } = require("../github.cjs");
const { persist } = require("../http.cjs");
const job = require("../job.cjs");
const { defuse } = require("../text.cjs");
const { Conversation } = require("./conversation.cjs");
const { postComment } = require("./marker-comment.cjs");
const { postThreads, prefetchThreads } = require("./threads.cjs");
const { readUpdate } = require("./update.cjs");

async function run() {
  const event = readEvent();
  const update = readUpdate(event);
  if (!update) return job.log("There is nothing to post.");
  const github = new GitHub();
  const number = await pullNumberOf(github, event);
  if (!number) return job.log("This event has no pull request to post on.");

  const conversation = new Conversation(github, number);
  const findings = update.publication?.kind === "review" ? update.publication : undefined;
  if (findings) prefetchThreads(conversation, findings);
  try {
    const posted = await persist(() => postComment(conversation, update), { patience: FAULT_PATIENCE });
    if (!posted) return job.log("A newer result is on the pull request, and stays.");
  } catch (error) {
    job.summarise(defuse(update.text));
    const message = `The review could not be posted, and is in the job summary instead. ${job.messageOf(error)}`;
    if (!isRefusal(error, 403)) throw new Error(message, { cause: error });
    return job.command("warning", `${message} (posting needs the permission \`pull-requests: write\`)`);
  }
  job.log(`Posted on pull request ${number}.`);
  if (findings) await postThreads(conversation, findings, update);
}

/**
 * It comes from the event, never from the other job.
 * @param {GitHub} github
 * @param {import("../event.cjs").Event} event
 * @returns {Promise<number | undefined>}
 */
async function pullNumberOf(github, event) {
  const { pull_request: pull, issue } = event.payload;
  if (event.name === "workflow_run") return (await pullOfWorkflowRun(github, event))?.number;
  return issue?.pull_request ? issue.number : pull?.number;
}

module.exports = { run };
