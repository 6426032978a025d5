const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2023, sourceType: "commonjs", globals: globals.node },
    rules: {
      eqeqeq: "error",
      // Whatever is printed has to go through job.cjs, which keeps it from acting as a workflow command.
      "no-console": "error",
      "no-shadow": "error",
      "prefer-const": "error",
    },
  },
];
