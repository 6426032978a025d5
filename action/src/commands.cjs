// Commands in pull request comments, and who may give them.

const { ignoring } = require("./github.cjs");
const job = require("./job.cjs");

/** @typedef {{ name: "review" | "summary" | "dismiss" | "help", findingId?: string, reason?: string }} Command */

/** @type {Map<string, Command["name"]>} */
const COMMANDS = new Map([
  ["/review", "review"],
  ["/plori", "review"],
  ["/robin", "review"],
  ["/summary", "summary"],
  ["/dismiss", "dismiss"],
  ["/help", "help"],
]);

const ROLES = ["read", "triage", "write", "maintain", "admin"];

/**
 * The command that a new comment on a pull request starts with.
 * @param {import("./event.cjs").Event} event
 * @returns {Command | undefined}
 */
function commandOf({ name: eventName, payload }) {
  if (eventName !== "issue_comment" || payload.action !== "created" || !payload.issue.pull_request) return undefined;
  return commandIn(payload.comment.body);
}

/**
 * @param {string | null} body
 * @returns {Command | undefined}
 */
function commandIn(body) {
  const [, word, id, reason] = /^\s*(\S*)\s*(\S*)(.*)$/s.exec(body ?? "") ?? [];
  const name = COMMANDS.get(word.toLowerCase());
  if (name !== "dismiss") return name && { name };
  // People copy the id with the backticks around it.
  const findingId = id.replace(/^[`#]+|[`:,.]+$/g, "");
  return findingId ? { name, findingId, reason: reason.trim() } : { name: "help" };
}

/**
 * Why the commenter may not give commands, if they may not. `author_association` says nothing about permission.
 * @param {import("./github.cjs").GitHub} github
 * @param {import("./event.cjs").Account | null} user Null once it is deleted.
 */
async function objectionTo(github, user) {
  const needed = job.input("min-command-permission").toLowerCase() || "write";
  if (!ROLES.includes(needed)) throw new Error(`min-command-permission must be one of ${ROLES.join(", ")}.`);
  if (!user || user.type === "Bot" || user.login.endsWith("[bot]")) return "Commands from bots are ignored.";
  const path = `collaborators/${encodeURIComponent(user.login)}/permission`;
  const grant = await github.call("GET", path).catch(ignoring(404));
  // A custom role has a name of its own, and the permission of the role that it extends.
  const rank = Math.max(ROLES.indexOf(grant?.role_name), ROLES.indexOf(grant?.permission));
  return rank < ROLES.indexOf(needed) ? `Commands need ${needed} permission on this repository.` : undefined;
}

/**
 * Every `/dismiss` on a pull request from someone who may give it. An edited comment may hold another's words.
 * @param {import("./github.cjs").GitHub} github
 * @param {number} pullNumber
 */
async function dismissalsOn(github, pullNumber) {
  /** @type {Map<string, string | undefined>} */
  const objections = new Map();
  const dismissals = [];
  for (const { body, user, created_at, updated_at } of await github.list(`issues/${pullNumber}/comments`)) {
    const command = commandIn(body);
    if (command?.name !== "dismiss" || !user || updated_at !== created_at) continue;
    if (!objections.has(user.login)) objections.set(user.login, await objectionTo(github, user));
    if (!objections.get(user.login)) dismissals.push({ finding_id: command.findingId, reason: command.reason });
  }
  return dismissals;
}

module.exports = { COMMANDS, commandOf, dismissalsOn, objectionTo };
