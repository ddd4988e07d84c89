// Bundles src/ into dist/, which the server embeds. An argument names another directory to write to.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = process.argv[2] ?? "dist";
await build({
  entryPoints: { app: "src/main.tsx", style: "src/styles/index.css", index: "src/index.html", icon: "src/icon.svg" },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
  assetNames: "inter",
  banner: { js: "/* Includes Preact and uPlot: see licenses.txt. */" },
});

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const notice = ([name, version]) => `== ${name} ${version}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`;
writeFileSync(`${outdir}/licenses.txt`, Object.entries(dependencies).map(notice).join("\n\n"));
