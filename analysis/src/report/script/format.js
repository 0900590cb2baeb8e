// The report's data, and how its values become text.
"use strict";

/**
 * @typedef {number | null} Measure Null means not observed.
 * @typedef {{columns: string[], cells: string[][]}} Table
 * @typedef {{cause: string, confidence: string, host: string | null, device: string | null, culprit: string | null,
 *   victim: string | null, since_ms: Measure, until_ms: Measure, blocked_ns: Measure, summary: string,
 *   other_victims: number, episodes: number, advice: string,
 *   evidence: (Table & {text: string, sql: string})[]}} Finding
 * @typedef {"ios" | "bytes" | "p50_ns" | "p99_ns" | "max_ns" | "request_ns" | "queue_ns" | "device_ns"
 *   | "other_ns"} Field
 * @typedef {{name: string, bin: number[], busy_ns: Measure[]}} Lane
 * @typedef {"p50_ns" | "p99_ns" | "max_ns"} Percentile
 * @typedef {Record<Percentile, Measure[]> & {bin: number[]}} Percentiles
 * @typedef {{host: string, device: string, label: string | null, ios: number, heat: number[],
 *   series: Record<Field, Measure[]> & {bin: number[]}, lanes: Lane[],
 *   throughput: {bin: number[], read_bytes: number[], write_bytes: number[]},
 *   syncs: Percentiles & {step_ms: number, per_s: number[]}}} Device
 * @typedef {{host: string, device: string, victim: string | null, aggressor: string | null, kind: string,
 *   wait_ns: Measure}} Blame
 * @typedef {{since_ms: number, until_ms: Measure, place: string | null, text: string}} Notice A state or a line of the log.
 * @typedef {{notices: Notice[], left_out: number}} Notices
 * @typedef {{host: string, blocked: Lane[], pressure: {cgroup: string | null, lanes: Lane[]}[], states: Notices,
 *   log: Notices}} Host
 * @typedef {{hosts: string[], zone: string, offset_minutes: number, start_ms: number, bin_ms: number,
 *   bins: number, notes: string[], findings: Finding[], devices: Device[], more_devices: number, stage: string,
 *   selects_nothing: boolean, host_charts: Host[], more_hosts: number, blame: Blame[], slowest: Table, sql: {title: string, sql: string}[]}} Recording
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Recording} */
const report = JSON.parse(byId("data").textContent ?? "");

const UNOBSERVED = "–";

/** Spells out characters that could hide or reorder text. @param {string} text */
const visible = (text) =>
  text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (character) => {
    const hex = Number(character.codePointAt(0)).toString(16).padStart(2, "0");
    return hex.length === 2 ? `\\x${hex}` : `\\u{${hex}}`;
  });

/**
 * Makes an element. Strings become text nodes, so a name is never parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string | null)[]} children
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(typeof child === "string" ? visible(child) : child);
  return node;
}

/** Three significant digits. @param {Measure} value @param {number} base @param {string[]} units */
function scaled(value, base, units) {
  if (value === null) return UNOBSERVED;
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= base;
  const isWhole = Math.abs(value) >= 999.5 || (unit === 0 && Number.isInteger(value));
  return `${isWhole ? Math.round(value) : value.toPrecision(3)} ${units[unit]}`;
}

/** @param {Measure} ns */
const duration = (ns) => scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
/** For ticks, which are round. @param {number} ns */
const roundDuration = (ns) => duration(ns).replace(/\.0+ /, " ");
/** @param {Measure} bytes */
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
/** @param {Measure} value */
const count = (value) => value?.toLocaleString("en-US") ?? UNOBSERVED;
/** @param {number} value @param {string} noun */
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** The date and time in the report's zone, precise enough for `stepMs`. @param {number} ms @param {number} stepMs */
function wallClock(ms, stepMs) {
  const digits = clamp(Math.ceil(-Math.log10(stepMs / 1e3)), 0, 6);
  const micros = Math.round((ms + report.offset_minutes * 60e3) * 1e3);
  const iso = new Date(Math.floor(micros / 1e3)).toISOString();
  const fraction = String(micros % 1e6).padStart(6, "0").slice(0, digits);
  return { date: iso.slice(0, 10), time: iso.slice(11, 19) + (fraction && `.${fraction}`) };
}

/** Dates appear only where they differ from the day in the page's heading. @param {number} since @param {number} until */
function period(since, until, { withDate = false } = {}) {
  const stepMs = (until - since) / 10 || report.bin_ms;
  const [first, last, start] = [since, until, report.start_ms].map((ms) => wallClock(ms, stepMs));
  const from = withDate || first.date !== start.date || first.date !== last.date ? `${first.date} ${first.time}` : first.time;
  if (since === until) return from;
  return `${from} – ${last.date === first.date ? "" : `${last.date} `}${last.time}`;
}

/** The host is named only if there are several. @param {{host: string | null, device: string | null}} place */
const placeName = ({ host, device }) => [device, report.hosts.length > 1 && host].filter(Boolean).join(" on ");

const CAUSES = new Map(Object.entries({
  noisy_neighbour: "Noisy neighbour",
  slow_device: "Slow device",
  queue_wait: "Waiting in the queue",
  cgroup_limit: "Held by a cgroup limit",
  dirty_throttle: "Throttled for dirty pages",
  writeback_burst: "Writeback burst",
  slow_flush: "Slow cache flushes",
  cache_miss: "Page cache misses",
  filesystem_wait: "Waiting in the file system",
  misaligned: "Misaligned I/O",
  io_errors: "I/O errors",
  stuck_io: "Stuck I/O",
  memory_pressure: "Short of memory",
  frozen: "Frozen or suspended",
  lock_wait: "Waiting for a lock",
  journal_wait: "Held up by the journal",
  device_limit: "Device at its limit",
  discard_burst: "Burst of discards",
  rebuild: "RAID check or rebuild",
  no_space: "Out of space",
  remote_filesystem: "Waiting for a file server",
  cpu_starved: "Waiting for a CPU",
  unexplained_stall: "Stall of unknown cause",
}));

/** @param {Finding} finding */
const causeName = ({ cause }) => CAUSES.get(cause) ?? cause.replaceAll("_", " ");

/** @param {number} value @param {number} least @param {number} most */
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
