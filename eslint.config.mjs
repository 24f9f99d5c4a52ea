import js from "@eslint/js";

export default [
  js.configs.recommended,
  // The type checker finds undefined names, and knows that the page's scripts share one scope.
  { rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] } },
  { files: ["**/*.js"], languageOptions: { sourceType: "script" } },
];
