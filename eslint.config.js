import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["dashboards/**", "tests/**"], languageOptions: { globals: globals.nodeBuiltin } },
  // The page's tests hand functions to the browser.
  { files: ["lib/src/observer/http/page/**", "tests/page/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["lib/src/observer/http/page/**"],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Thread names and task labels must stay text: build nodes instead.",
        })),
      ],
    },
  },
];
