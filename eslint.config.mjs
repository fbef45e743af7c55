// Lint rules for the page and for the scripts that test it.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/", ".tools/", "**/bin/", "**/obj/"] },
  js.configs.recommended,
  {
    rules: {
      "curly": "error",
      "eqeqeq": "error",
      "max-len": ["error", { code: 100 }],
      "no-shadow": "error",
      "prefer-const": "error",
      // Names in a profile come from outside, and must never be read as markup.
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"]
        .map((property) => ({ property }))],
    },
  },
  { files: ["web/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
