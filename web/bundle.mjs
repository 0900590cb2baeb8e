// node bundle.mjs SOURCE OUT: bundles the pages in SOURCE with the packages installed beside this file.
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const [source, out] = process.argv.slice(2).map((path) => resolve(path));
const here = dirname(fileURLToPath(import.meta.url));

/** Packages in the source folder, which only the type check needs, may be of an older lock file. */
const installedHere = {
  name: "installed-here",
  setup(bundler) {
    bundler.onResolve({ filter: /^[@a-z]/ }, ({ path, kind, resolveDir }) =>
      resolveDir.startsWith(source) ? bundler.resolve(path, { kind, resolveDir: here }) : undefined,
    );
  },
};

/** A comment with the licence of each package that has code among `inputs`. */
function notices(inputs) {
  const packages = new Set(Object.keys(inputs).flatMap((path) => path.match(/^node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? []));
  const byLicence = new Map();
  for (const name of [...packages].sort()) {
    const licence = readFileSync(join(here, "node_modules", name, "LICENSE"), "utf8").trim();
    byLicence.set(licence, [...(byLicence.get(licence) ?? []), name]);
  }
  return [...byLicence].map(([licence, names]) => `/*! ${names.join(", ")}\n\n${licence}\n*/\n`).join("");
}

const entryPoints = [
  ["report", "main.ts"],
  ["report", "style.css"],
  ["viewer", "main.tsx"],
  ["viewer", "style.css"],
].map(([page, file]) => ({ in: join(source, page, file), out: page }));
const { outputFiles, metafile } = await build({
  entryPoints,
  absWorkingDir: here,
  outdir: out,
  plugins: [installedHere],
  bundle: true,
  minify: true,
  target: ["chrome123", "firefox120", "safari17.5"],
  legalComments: "none",
  metafile: true,
  write: false,
});
for (const [path, { inputs }] of Object.entries(metafile.outputs)) {
  const file = outputFiles.find((output) => output.path === resolve(here, path));
  writeFileSync(file.path, file.text + notices(inputs));
}
