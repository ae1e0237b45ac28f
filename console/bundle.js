// Bundles the console and writes it as the C table that src/console/assets.h declares.
//
//     node console/bundle.js OUTPUT.c
import { build } from "esbuild";
import { writeFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { fileURLToPath } from "node:url";

const TYPES = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

/** Latin-1 has one character for each byte. "?" is escaped because of trigraphs. */
function cString(bytes) {
  const octal = (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  const text = Buffer.from(bytes).toString("latin1");
  return `"${text.replace(/[^ -~]|["\\?]/g, octal)}"`;
}

function tableRow({ path, contents }) {
  const texts = [`/${basename(path)}`, TYPES[extname(path)], contents].map(cString);
  return `    {${texts.join(", ")}, ${contents.length}},\n`;
}

const { outputFiles } = await build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: { console: "src/main.tsx", index: "src/index.html", icon: "src/icon.svg" },
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "/",
  write: false,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
});

writeFileSync(
  process.argv[2],
  `#include "console/assets.h"

const Asset CONSOLE_ASSETS[] = {
${outputFiles.map(tableRow).join("")}    {0},
};
`,
);
