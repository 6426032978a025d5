import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "prefer-const": "error" } },
  { files: ["tests/browser/*.js"], languageOptions: { globals: globals.node } },
  { files: ["crates/server/assets/*.js"], languageOptions: { globals: globals.browser } },
];
