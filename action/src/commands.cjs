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
  const [, word, id, reason] = /^\s*(\S*)\s*(\S*)(.*)$/s.exec(payload.comment.body ?? "") ?? [];
  const name = COMMANDS.get(word.toLowerCase());
  if (name !== "dismiss") return name && { name };
  // People copy the id with the backticks around it.
  const findingId = id.replace(/^[`#]+|[`:,.]+$/g, "");
  return findingId ? { name, findingId, reason: reason.trim() } : { name: "help" };
}

/**
 * Why the commenter may not give commands, if they may not. `author_association` says nothing about permission.
 * @param {import("./github.cjs").GitHub} github
 * @param {import("./event.cjs").Event} event
 */
async function objectionTo(github, event) {
  const needed = job.input("min-command-permission").toLowerCase() || "write";
  if (!ROLES.includes(needed)) throw new Error(`min-command-permission must be one of ${ROLES.join(", ")}.`);
  const { user } = event.payload.comment;
  if (!user || user.type === "Bot" || user.login.endsWith("[bot]")) return "Commands from bots are ignored.";
  const path = `collaborators/${encodeURIComponent(user.login)}/permission`;
  const grant = await github.call("GET", path).catch(ignoring(404));
  // A custom role has a name of its own, and the permission of the role that it extends.
  const rank = Math.max(ROLES.indexOf(grant?.role_name), ROLES.indexOf(grant?.permission));
  return rank < ROLES.indexOf(needed) ? `Commands need ${needed} permission on this repository.` : undefined;
}

module.exports = { COMMANDS, commandOf, objectionTo };
