// The `plori` binary of this Action's own version.

const { execFileSync, spawnSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const { mkdtempSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { isLoopback, persist, send } = require("../http.cjs");
const job = require("../job.cjs");
const { repository, version } = require("../../package.json");

/** @type {Record<string, string | undefined>} */
const TARGETS = {
  "linux x64": "x86_64-unknown-linux-gnu",
  "linux arm64": "aarch64-unknown-linux-gnu",
  "darwin x64": "x86_64-apple-darwin",
  "darwin arm64": "aarch64-apple-darwin",
};

const DOWNLOAD_PATIENCE = 30_000;

/**
 * @param {AbortSignal} signal
 * @returns {Promise<string>} A command to run.
 */
async function findBinary(signal) {
  const installed = spawnSync("plori", ["--version"], { encoding: "utf8" }).stdout;
  return installed?.trim() === `plori ${version}` ? "plori" : download(signal);
}

function releaseUrl() {
  const home = process.env.GITHUB_ACTION_REPOSITORY
    ? `https://github.com/${process.env.GITHUB_ACTION_REPOSITORY}`
    : repository;
  const text = job.input("release-url") || `${home}/releases/download/v${version}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "https:" && !(url && isLoopback(url))) throw new Error("release-url must be an HTTPS address.");
  return text.replace(/\/+$/, "");
}

/** @param {AbortSignal} signal */
async function download(signal) {
  const target = TARGETS[`${process.platform} ${process.arch}`];
  if (!target)
    throw new Error(`Plori has no build for ${process.platform} on ${process.arch}. Use a Linux or macOS runner.`);
  const [base, name] = [releaseUrl(), `plori-${target}.tar.gz`];
  /** @param {string} file */
  const get = (file) =>
    persist(() => send("GET", `${base}/${file}`, { signal }), { patience: DOWNLOAD_PATIENCE, signal }).catch(
      (error) => {
        throw new Error(`Could not download ${base}/${file}. ${job.messageOf(error)}`);
      },
    );
  const [archive, sums] = await Promise.all([get(name), get("SHA256SUMS")]);
  const digest = createHash("sha256").update(archive.bytes).digest("hex");
  const listed = sums.bytes
    .toString()
    .split("\n")
    .map((line) => line.trim().split(/\s+\*?/));
  if (!listed.some(([sum, file]) => file === name && sum === digest)) {
    throw new Error(`${name} does not match its checksum in SHA256SUMS, so it was not run.`);
  }
  const folder = mkdtempSync(join(process.env.RUNNER_TEMP || tmpdir(), "plori-release-"));
  execFileSync("tar", ["-xzf", "-", "-C", folder], { input: archive.bytes, stdio: "pipe" });
  return join(folder, "plori");
}

module.exports = { findBinary, TARGETS };
