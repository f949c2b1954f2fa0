import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  {
    files: ["tests/browser/**"],
    languageOptions: { globals: globals.node },
    // Playwright reads a fixture's needs from its first parameter, even if it has none.
    rules: { "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }] },
  },
];
