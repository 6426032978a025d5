// CommonJS, and each mode loads only its own modules: starting up is most of what a step costs.

const job = require("./job.cjs");

/** @type {Record<string, () => Promise<void>>} */
const MODES = {
  agent: () => require("./agent/step.cjs").run(require("./agent/hosted.cjs").review),
  standalone: () => require("./agent/step.cjs").run(require("./agent/standalone.cjs").review),
  comment: () => require("./comment/step.cjs").run(),
  acknowledge: () => require("./acknowledge.cjs").run(),
};

async function main() {
  const mode = job.input("mode").toLowerCase() || "agent";
  if (!Object.hasOwn(MODES, mode)) throw new Error(`mode must be one of ${Object.keys(MODES).join(", ")}.`);
  await MODES[mode]();
}

// Once nothing is left to do, this spares the time that Node takes to dismantle itself.
process.on("beforeExit", () => process.exit());
main().catch(job.fail);
