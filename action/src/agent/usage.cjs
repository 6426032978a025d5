// What a run's model requests cost, for the outputs and the job summary.

const { mkdtempSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");

/**
 * @typedef {object} Usage A count is null when no request reported it.
 * @property {number} requests
 * @property {number} [requests_without_counts]
 * @property {number | null} [input_tokens]
 * @property {number | null} [cached_tokens]
 * @property {number | null} [output_tokens]
 * @property {number | null} [reasoning_tokens]
 * @property {number} [latency_ms]
 * @property {number | null} [cost_usd]
 * @property {string[]} [models]
 */

/** @param {unknown} value */
function count(value) {
  // `toLocaleString` would load the locale data, which takes longer than the rest of this step.
  return typeof value === "number" ? String(value).replace(/\B(?=(\d{3})+$)/g, ",") : "unknown";
}

/** @param {Usage} usage */
function usageTable(usage) {
  const columns = [
    ["Model requests", count(usage.requests)],
    ["Input tokens", count(usage.input_tokens)],
    ["of them cached", count(usage.cached_tokens)],
    ["Output tokens", count(usage.output_tokens)],
    ["of them reasoning", count(usage.reasoning_tokens)],
    ["Model time", `${((usage.latency_ms ?? 0) / 1000).toFixed(1)} s`],
  ];
  if (usage.requests_without_counts) columns.push(["Requests without counts", count(usage.requests_without_counts)]);
  if (typeof usage.cost_usd === "number") columns.push(["Cost", `$${usage.cost_usd.toFixed(4)}`]);
  const rows = [columns.map(([name]) => name), columns.map(() => "---:"), columns.map(([, value]) => value)];
  return rows.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/**
 * Writes the totals and every request to a file, and returns its path.
 * @param {Usage} usage
 * @param {unknown[]} ledger
 */
function writeLedger(usage, ledger) {
  const folder = mkdtempSync(join(process.env.RUNNER_TEMP || require("node:os").tmpdir(), "plori-usage-"));
  const path = join(folder, "usage.json");
  writeFileSync(path, `${JSON.stringify({ usage, ledger }, null, 2)}\n`);
  return path;
}

module.exports = { usageTable, writeLedger };
