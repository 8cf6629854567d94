const { recommended } = require("../target/readers/lib/node_modules/@eslint/js").configs;

const given = ["console", "document", "gc", "process", "require", "WebAssembly", "window"];

module.exports = [
  recommended,
  { languageOptions: { sourceType: "script", globals: Object.fromEntries(given.map((name) => [name, "readonly"])) } },
];
