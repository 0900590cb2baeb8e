// Uses a page written by `ioquery report` as a reader would. A scene needs `ioquery` on PATH, and the
// recording that it is written for. Without one, it checks what holds of any report.
import { checkAny } from "./report/any.mjs";
import * as exploring from "./report/exploring.mjs";
import { read } from "./report/reader.mjs";
import * as reading from "./report/reading.mjs";

const SCENES = new Map(Object.entries({ any: checkAny, ...exploring, ...reading }));

const [path, scene = "any", ...extra] = process.argv.slice(2);
const check = SCENES.get(scene);
if (!path || !check || extra.length) {
  console.error(`usage: node check-report.mjs REPORT.html [${[...SCENES.keys()].join("|")}]`);
  process.exit(2);
}
const problems = await read(path, check);
for (const problem of problems) console.error(`check-report: ${problem}`);
process.exitCode = problems.length ? 1 : 0;
