// The parts made of text: findings, tables and the blame matrix.

const NUMBER = /^(-?[\d,.]+( ?[\p{L}%/]{1,5})?|[-–]?)$/u;
const UNNAMED_AGGRESSORS = ["itself", "nobody", "others"];

/** @param {"th" | "td"} tag @param {string} className @param {string} text */
const cell = (tag, className, text) => element(tag, className, element("div", "cell", text));

/** @param {string} className @param {HTMLElement[]} headings @param {HTMLElement[][]} rows */
function scrollingTable(className, headings, rows) {
  const body = element("tbody", "");
  for (const row of rows) body.append(element("tr", "", ...row));
  return element("div", "scroll", element("table", className, element("thead", "", element("tr", "", ...headings)), body));
}

/** @param {Table} table */
function plainTable({ columns, cells }) {
  const classes = columns.map((_, column) => (cells.every((row) => NUMBER.test(row[column] ?? "")) ? "number" : ""));
  const row = (/** @type {"th" | "td"} */ tag, /** @type {string[]} */ texts) =>
    texts.map((text, column) => cell(tag, classes[column], text ?? UNOBSERVED));
  return scrollingTable("", row("th", columns), cells.map((texts) => row("td", texts)));
}

/** Keeps line breaks, which `element` would spell out. @param {string} text */
function codeBlock(text) {
  const block = element("pre", "");
  block.textContent = text.split("\n").map(visible).join("\n");
  return block;
}

/** An indented run of lines is one block of commands. @param {string} advice */
function adviceBlock(advice) {
  const parts = advice.match(/(?: {2}[^\n]*\n?)+|[^\n]+/g) ?? [];
  return element("div", "advice", ...parts.map((part) =>
    part.startsWith("  ") ? codeBlock(part.replace(/(^|\n) {2}/g, "$1").trimEnd()) : element("p", "", part)));
}

/** @param {Finding} finding @param {number} index @param {HTMLElement | null} zoomButton */
function findingCard(finding, index, zoomButton) {
  const { since_ms, until_ms, blocked_ns } = finding;
  const facts = Object.entries({
    Culprit: finding.culprit,
    Victim: finding.victim,
    "Other victims": finding.other_victims ? String(finding.other_victims) : null,
    Period: since_ms === null ? null : `${period(since_ms, until_ms ?? since_ms)} ${report.zone}`,
    Episodes: finding.episodes > 1 ? String(finding.episodes) : null,
    Blocked: blocked_ns === null ? null : duration(blocked_ns),
    Confidence: finding.confidence,
  }).map(([name, value]) => value && element("div", "", element("dt", "", name), element("dd", "", value)));
  const evidence = finding.evidence.map((item) => {
    const sql = item.sql && element("details", "", element("summary", "", "SQL"), codeBlock(item.sql));
    const details = element("details", "", element("summary", "", item.text), item.cells.length ? plainTable(item) : null, sql);
    details.open = index === 0;
    return details;
  });
  const title = element("h3", "",
    element("span", "rank", `${index + 1}. `), `${causeName(finding)} `, element("bdi", "muted", placeName(finding)));
  return element("article", "card",
    element("header", "", title, zoomButton),
    element("p", "", finding.summary),
    element("dl", "facts", ...facts),
    finding.advice && adviceBlock(finding.advice),
    ...evidence);
}

/** @template Item @param {Item[]} items @param {(item: Item) => string} keyOf */
function grouped(items, keyOf) {
  /** @type {Map<string, Item[]>} */
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

/** One device's victims by aggressors, longest waits first. @param {Blame[]} waits */
function blameMatrix(waits) {
  const total = (/** @type {Blame[]} */ some) => some.reduce((sum, { wait_ns }) => sum + (wait_ns ?? 0), 0);
  const ranked = (/** @type {Map<string, Blame[]>} */ groups) => [...groups].sort(([, a], [, b]) => total(b) - total(a));
  // The kind is part of the key, because a cgroup may be called "itself".
  const columnKey = (/** @type {Blame} */ { kind, aggressor }) => `${kind} ${aggressor}`;
  const columns = ranked(grouped(waits, columnKey))
    .map(([key, [{ kind, aggressor }]]) => ({ key, order: UNNAMED_AGGRESSORS.indexOf(kind), name: aggressor ?? kind }))
    .sort((a, b) => a.order - b.order);
  const rows = ranked(grouped(waits, ({ victim }) => victim ?? UNOBSERVED)).map(([victim, own]) => {
    const byColumn = grouped(own.filter(({ wait_ns }) => wait_ns !== null), columnKey);
    return { victim, sums: columns.map(({ key }) => (byColumn.has(key) ? total(byColumn.get(key) ?? []) : null)) };
  });
  const longest = rows.flatMap(({ sums }) => sums).map(Number).reduce((a, b) => Math.max(a, b), 1);
  const shaded = (/** @type {Measure} */ ns) => {
    const node = cell("td", "number", ns === null ? "" : duration(ns));
    node.style.background = `rgb(var(--shade) / ${(0.7 * Math.sqrt(Math.max(0, ns ?? 0) / longest)).toFixed(3)})`;
    return node;
  };
  return scrollingTable("matrix",
    [cell("th", "muted", "victim ↓ aggressor →"), ...columns.map(({ order, name }) => cell("th", order < 0 ? "number" : "number muted", name))],
    rows.map(({ victim, sums }) => [cell("th", "", victim), ...sums.map(shaded)]));
}
