// The runner's side of a step: inputs, outputs, the log and the job summary.

const { appendFileSync } = require("node:fs");
const { forLog } = require("./text.cjs");

/** @param {string} name */
function input(name) {
  return (process.env[`INPUT_${name.toUpperCase()}`] ?? "").trim();
}

/** @param {string} name */
function savedState(name) {
  return process.env[`STATE_${name}`] ?? "";
}

/**
 * @param {string | undefined} path
 * @param {Record<string, string>} values
 */
function appendValues(path, values) {
  const entries = Object.entries(values).map(([name, value]) => {
    let delimiter;
    do delimiter = `plori_${Math.random().toString(36).slice(2)}`;
    while (value.includes(delimiter));
    return `${name}<<${delimiter}\n${value}\n${delimiter}\n`;
  });
  if (path) appendFileSync(path, entries.join(""));
}

/** @param {Record<string, string>} outputs */
function setOutputs(outputs) {
  appendValues(process.env.GITHUB_OUTPUT, outputs);
}

/**
 * Keeps values for the post step.
 * @param {Record<string, string>} state
 */
function saveState(state) {
  appendValues(process.env.GITHUB_STATE, state);
}

/** @param {string} markdown */
function summarise(markdown) {
  if (process.env.GITHUB_STEP_SUMMARY) appendFileSync(process.env.GITHUB_STEP_SUMMARY, `${markdown}\n\n`);
}

/** @param {string} text */
function log(text) {
  process.stdout.write(`${forLog(text)}\n`);
}

/**
 * @param {"notice" | "warning" | "error" | "add-mask"} name
 * @param {string} text
 */
function command(name, text) {
  process.stdout.write(`::${name}::${forLog(text).replaceAll("%", "%25").replaceAll("\n", "%0A")}\n`);
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
function fail(error) {
  command("error", messageOf(error));
  process.exitCode = 1;
}

module.exports = { command, fail, input, log, messageOf, savedState, saveState, setOutputs, summarise };
