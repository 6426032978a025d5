// Mode `acknowledge`: shows at once that a command was heard, and answers `/help`.

const { commandOf, objectionTo } = require("./commands.cjs");
const { readEvent } = require("./event.cjs");
const { GitHub, isRefusal } = require("./github.cjs");
const job = require("./job.cjs");

const HELP = `<!-- plori-help -->
Start a comment with one of Plori's commands:

| Command | Does |
| --- | --- |
| \`/review\` | Reviews the whole pull request again, also one from a fork. \`/plori\` and \`/robin\` do the same |
| \`/summary\` | Summarises the change in a comment of its own |
| \`/dismiss <id> <reason>\` | Closes the finding with that id, and keeps it from coming back |
| \`/help\` | Shows this list |`;

async function run() {
  const event = readEvent();
  const command = commandOf(event);
  if (!command) return job.log("The comment is not a command.");
  const github = new GitHub();
  const objection = await objectionTo(github, event.payload.comment.user);
  if (objection) return job.log(objection);
  const { comment, issue } = event.payload;
  /** @param {unknown} error */
  const warn = (error) => job.command("warning", `Could not answer the command. ${job.messageOf(error)}`);
  await Promise.all([
    github.call("POST", `issues/comments/${comment.id}/reactions`, { content: "eyes" }).catch(warn),
    command.name === "help" &&
      github
        .call("POST", `issues/${issue.number}/comments`, { body: HELP })
        .catch((error) => (isRefusal(error, 403) ? warn(error) : job.fail(error))),
  ]);
}

module.exports = { HELP, run };
