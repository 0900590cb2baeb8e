// The canvas charts of a device. Where bins share a pixel the highest wins, so a spike stays visible.

/**
 * @typedef {[label: string, value: string, colour?: string]} Reading
 * @typedef {object} Chart
 * @property {number} height In CSS pixels.
 * @property {(pen: Pen) => void} draw
 * @property {(bin: number) => number} weight Picks the bin to describe among those under the pointer.
 * @property {(bin: number, share: number) => Reading[]} read `share` is the pointer's height in the plot.
 * @typedef {{field: Field, label: string, colour: string}} Trace
 */

/** @type {(Trace & {field: Percentile})[]} */
const PERCENTILES = [
  { field: "max_ns", label: "max", colour: "max" },
  { field: "p99_ns", label: "p99", colour: "p99" },
  { field: "p50_ns", label: "p50", colour: "p50" },
];
/** From the bottom of the stack up. @type {Trace[]} */
const STAGES = [
  { field: "device_ns", label: "below the driver", colour: "device" },
  { field: "queue_ns", label: "in the queue", colour: "queue" },
  { field: "request_ns", label: "waiting for a request", colour: "request" },
  { field: "other_ns", label: "the rest", colour: "other" },
];
const LANE_MEANINGS = new Map([
  ["writeback", "flusher passes"],
  ["dirty", "pauses for dirty pages"],
  ["io_max", "held by io.max"],
  ["qos", "wbt, iolatency or iocost"],
  ["tag", "waits for a free request"],
]);
const PLOT_MARGIN = 6;
const ROW_HEIGHT = 18;

/** @type {Map<HTMLCanvasElement, Chart>} */
const charts = new Map();

/** @param {string} name */
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Draws on a cleared canvas in CSS pixels, with x = 0 at the start of the time axis. */
class Pen {
  /** @param {HTMLCanvasElement} canvas @param {number} height @param {number} ratio Device pixels per CSS pixel. */
  constructor(canvas, height, ratio) {
    this.height = height;
    this.ratio = ratio;
    this.gutter = parseFloat(themed("gutter"));
    canvas.width = Math.round((this.gutter + axis.width) * ratio);
    canvas.height = Math.round(height * ratio);
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.font = `${11 * ratio}px system-ui, sans-serif`;
    this.context.textBaseline = "middle";
  }
  /** @param {string} name */
  colour(name) {
    this.context.fillStyle = themed(name);
  }
  /** Snaps to device pixels, or neighbours would show seams. @param {number} x @param {number} y @param {number} width @param {number} height */
  box(x, y, width, height) {
    const [left, top] = [Math.round((this.gutter + x) * this.ratio), Math.round(y * this.ratio)];
    const [right, bottom] = [Math.round((this.gutter + x + width) * this.ratio), Math.round((y + height) * this.ratio)];
    this.context.fillRect(left, top, right - left, bottom - top);
  }
  /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
  text(text, x, y, align) {
    this.context.textAlign = align;
    this.context.fillText(visible(text), (this.gutter + x) * this.ratio, y * this.ratio);
  }
  /** @param {string} text */
  measure(text) {
    return this.context.measureText(visible(text)).width / this.ratio;
  }
  /** Draws an empty row. @param {string} label */
  lane(label) {
    this.colour("panel");
    this.box(0, 2, axis.width, ROW_HEIGHT - 2);
    this.colour("muted");
    this.text(label, -7, 1 + ROW_HEIGHT / 2, "right");
  }
  /** Draws the grid and the findings' edges, and returns the y of a value. @param {Scale} scale @param {Mark[]} marks */
  grid(scale, marks) {
    const inner = this.height - 2 * PLOT_MARGIN;
    const y = (/** @type {number} */ ns) => PLOT_MARGIN + inner * (1 - scale.share(ns));
    this.colour("panel");
    this.box(0, PLOT_MARGIN, axis.width, inner);
    this.colour("rule");
    for (const { x } of axis.ticks()) this.box(x, PLOT_MARGIN, 1, inner);
    for (const tick of scale.ticks) this.box(-3, y(tick), axis.width + 3, 1);
    this.colour("muted");
    for (const tick of scale.ticks) this.text(tick ? (scale.label ?? roundDuration)(tick) : "0", -7, y(tick), "right");
    // Just outside the period, or they would hide a spike of one bin.
    const edges = marks.flatMap(({ from, to }) => [axis.x(from) - 3, axis.x(to) + 2]);
    for (const x of edges.filter((x) => x > 0 && x < axis.width))
      for (let top = PLOT_MARGIN; top < PLOT_MARGIN + inner; top += 5) this.box(x, top, 1, 1);
    return y;
  }
}

/** @typedef {{from: number, to: number, label: string}} Mark A finding's period, in bins. */

/** Null if the period is unknown or off the axis. @param {Finding} finding */
function binsOf({ since_ms, until_ms }) {
  if (since_ms === null) return null;
  const [from, to] = [binOfMs(since_ms), binOfMs(until_ms ?? since_ms)];
  return to < 0 || from > BIN_COUNT ? null : { from, to };
}

/** @param {Finding} finding @param {Device} device */
const concerns = (finding, device) => (finding.host ?? device.host) === device.host && (finding.device ?? device.device) === device.device;

/** Looks parallel arrays up by bin. @param {number[]} bins */
function lookUp(bins) {
  const indexes = new Map(bins.map((bin, index) => [bin, index]));
  return (/** @type {Measure[]} */ values, /** @type {number} */ bin) => values[indexes.get(bin) ?? -1] ?? null;
}

/** The heaviest bin of each pixel column in view, from left to right. @param {number[]} bins @param {Chart["weight"]} weight */
function peaks(bins, weight) {
  /** @type {Map<number, {bin: number, left: number, width: number}>} */
  const columns = new Map();
  for (const bin of bins.filter((bin) => axis.shows(bin) && weight(bin) >= 0)) {
    const column = axis.column(bin);
    const rival = columns.get(column.left);
    if (!rival || weight(bin) > weight(rival.bin)) columns.set(column.left, { bin, ...column });
  }
  return [...columns.values()].sort((a, b) => a.left - b.left);
}

/** @param {Mark} mark @returns {Chart} */
function markChart({ from, to, label }) {
  return {
    height: ROW_HEIGHT,
    weight: () => 0,
    read: () => [[label, period(msOfBin(from), msOfBin(to))]],
    draw(pen) {
      const left = clamp(axis.x(from), 0, axis.width - 2);
      pen.colour("finding");
      if (to >= axis.from && from <= axis.to) pen.box(left, ROW_HEIGHT - 4, Math.max(2, axis.x(to) - left), 3);
      else pen.colour("muted");
      pen.text(label, clamp(left, 0, axis.width - pen.measure(label)), 7, "left");
    },
  };
}

/** @param {Device} device @param {Mark[]} marks @returns {Chart & {busiest: number}} */
function heatChart({ heat }, marks) {
  const cells = Array.from({ length: heat.length / 3 }, (_, n) => ({ bin: heat[3 * n], bucket: heat[3 * n + 1], ios: heat[3 * n + 2] }))
    .filter(({ bucket, ios }) => bucket !== null && ios > 0)
    .sort((a, b) => a.ios - b.ios); // The busiest cell of a pixel is painted last.
  const busiest = cells.at(-1)?.ios ?? 0;
  const buckets = [...new Set(cells.map(({ bucket }) => bucket))];
  const [low, high] = buckets.length ? [Math.max(0, Math.min(...buckets) - 1), Math.max(...buckets) + 2] : [0, 1];
  const inBin = (/** @type {number} */ bin) => cells.filter((cell) => cell.bin === bin);
  return {
    busiest,
    height: 156,
    weight: (bin) => Math.max(-1, ...inBin(bin).map(({ bucket }) => bucket)),
    read(bin, share) {
      const column = inBin(bin);
      if (!column.length) return [];
      const bucket = clamp(Math.floor(low + share * (high - low)), low, high - 1);
      return [
        [`${duration(2 ** bucket)} – ${duration(2 ** (bucket + 1))}`, counted(column.find((cell) => cell.bucket === bucket)?.ios ?? 0, "I/O")],
        ["any latency", counted(column.reduce((sum, { ios }) => sum + ios, 0), "I/O")],
      ];
    },
    draw(pen) {
      const y = pen.grid(buckets.length ? logScale(2 ** low, 2 ** high) : EMPTY_SCALE, marks);
      const ramp = themed("heat").split(/\s+/);
      const rows = new Map(buckets.map((bucket) => [bucket, [y(2 ** (bucket + 1)), y(2 ** bucket)]]));
      let shade = "";
      for (const { bin, bucket, ios } of cells) {
        if (!axis.shows(bin)) continue;
        const wanted = ramp[Math.round((Math.log(ios) / Math.log(Math.max(2, busiest))) * (ramp.length - 1))];
        if (wanted !== shade) pen.context.fillStyle = shade = wanted;
        const { left, width } = axis.column(bin);
        const [top, bottom] = rows.get(bucket) ?? [];
        pen.box(left, top, width, bottom - top);
      }
    },
  };
}

/** @param {Percentiles} series @param {(bin: number) => Reading[]} readMore @param {Mark[]} marks @returns {Chart} */
function percentileChart(series, readMore, marks) {
  const at = lookUp(series.bin);
  return {
    height: 124,
    weight: (bin) => at(series.max_ns, bin) ?? -1,
    read: (bin) => at(series.bin, bin) === null ? [] : [
      ...PERCENTILES.map(({ field, label, colour }) => /** @type {Reading} */ ([label, duration(at(series[field], bin)), colour])),
      ...readMore(bin),
    ],
    draw(pen) {
      const shown = PERCENTILES.flatMap(({ field }) => series[field].filter((_, n) => axis.shows(series.bin[n]))).filter((ns) => ns !== null);
      const y = pen.grid(shown.length ? logScale(Math.max(1, Math.min(...shown) / 1.6), Math.max(4, ...shown) * 1.6) : EMPTY_SCALE, marks);
      for (const { field, colour } of PERCENTILES) {
        const value = (/** @type {number} */ bin) => at(series[field], bin) ?? -1;
        pen.colour(colour);
        let previous = { right: -1, top: 0 };
        for (const { bin, left, width } of peaks(series.bin, value)) {
          const top = y(value(bin));
          // Maxima jump about, so joining them would bury the other lines.
          const isJoined = field !== "max_ns" && previous.right === left;
          if (isJoined) pen.box(left, Math.min(top, previous.top), 1, Math.abs(top - previous.top));
          pen.box(left, top - 1, isJoined ? width : Math.max(2, width), 2);
          previous = { right: left + width, top };
        }
      }
    },
  };
}

/** @param {Device} device @param {Mark[]} marks @returns {Chart} */
function stageChart({ series }, marks) {
  const at = lookUp(series.bin);
  const weight = (/** @type {number} */ bin) => {
    const observed = STAGES.map(({ field }) => at(series[field], bin)).filter((ns) => ns !== null);
    return observed.length ? observed.reduce((sum, ns) => sum + Math.max(0, ns), 0) : -1;
  };
  return {
    height: 112,
    weight,
    read: (bin) => weight(bin) < 0 ? [] : [
      ...STAGES.map(({ field, label, colour }) => /** @type {Reading} */ ([label, duration(at(series[field], bin)), colour])).reverse(),
      ["together", duration(weight(bin))],
    ],
    draw(pen) {
      const stacks = peaks(series.bin, weight).map((column) => ({ ...column, ns: 0 }));
      const y = pen.grid(stacks.length ? linearScale(Math.max(4, ...stacks.map(({ bin }) => weight(bin)))) : EMPTY_SCALE, marks);
      for (const { field, colour } of STAGES) {
        pen.colour(colour);
        for (const stack of stacks) {
          const bottom = y(stack.ns);
          stack.ns += Math.max(0, at(series[field], stack.bin) ?? 0);
          pen.box(stack.left, y(stack.ns), stack.width, bottom - y(stack.ns));
        }
      }
    },
  };
}

/** @param {Lane} lane @param {{label: string, meaning: string, colour: string}} look @returns {Chart} */
function laneChart(lane, { label, meaning, colour }) {
  const at = lookUp(lane.bin);
  const weight = (/** @type {number} */ bin) => at(lane.busy_ns, bin) || -1;
  const share = (/** @type {number} */ bin) => weight(bin) / (report.bin_ms * 1e6);
  const full = ROW_HEIGHT - 2;
  return {
    height: ROW_HEIGHT,
    weight,
    read: (bin) => weight(bin) < 0 ? [] : [
      [meaning, duration(weight(bin)), colour],
      [share(bin) > 1 ? "of the bin, in parallel" : "of the bin", scaled(100 * share(bin), 1, ["%"])],
    ],
    draw(pen) {
      pen.lane(label);
      pen.colour(colour);
      for (const { bin, left, width } of peaks(lane.bin, weight)) {
        const height = clamp(share(bin) * full, 2, full);
        pen.box(left, ROW_HEIGHT - height, width, height);
      }
    },
  };
}

/** @type {Chart} */
const timeChart = {
  height: 22,
  weight: () => 0,
  read: () => [],
  draw(pen) {
    pen.colour("muted");
    for (const { x, label } of axis.ticks()) {
      pen.box(x, 1, 1, 4);
      if (x + pen.measure(label) / 2 <= axis.width) pen.text(label, x, 14, "center");
    }
  },
};

/** @param {string} colour */
function swatch(colour) {
  const node = element("i", "swatch");
  node.style.background = `var(--${colour})`;
  return node;
}

/** @param {{label: string, colour: string}[]} traces */
const legend = (traces) => traces.map(({ label, colour }) => element("span", "", swatch(colour), label));

/** @param {string} kind @param {string} title @param {HTMLElement[]} legend @param {Chart[]} rows */
function figure(kind, title, legend, rows) {
  const canvases = rows.map((chart) => {
    const canvas = element("canvas", kind);
    canvas.style.height = `${chart.height}px`;
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", title || kind);
    charts.set(canvas, chart);
    return canvas;
  });
  const caption = title && element("figcaption", "", element("b", "", title), ...legend);
  return rows.length ? element("figure", "", caption, ...canvases) : null;
}

/** @param {(finding: Finding) => boolean} isWanted @returns {Mark[]} */
const marksOf = (isWanted) => report.findings.flatMap((finding, index) => {
  const bins = isWanted(finding) && binsOf(finding);
  return bins ? [{ ...bins, label: `${index + 1}. ${causeName(finding)}` }] : [];
});

/** @param {Device} device */
function deviceCharts(device) {
  const marks = marksOf((finding) => concerns(finding, device));
  const lanes = device.lanes.map((lane) => laneChart(lane, {
    label: lane.name,
    meaning: LANE_MEANINGS.get(lane.name) ?? lane.name,
    colour: lane.name === "writeback" ? "writeback" : "throttle",
  }));
  const { series } = device;
  const at = lookUp(series.bin);
  const percentiles = percentileChart(series, (bin) => [["I/Os", count(at(series.ios, bin))], ["data", size(at(series.bytes, bin))]], marks);
  const heat = heatChart(device, marks);
  const ramp = element("span", "", "1", element("i", "swatch ramp"), `${count(Math.max(2, heat.busiest))} I/Os in a cell (log)`);
  const about = [device.label, counted(device.ios, "I/O")].filter(Boolean).join(" · ");
  return element("div", "device",
    element("h3", "", element("bdi", "", placeName(device)), " ", element("span", "muted", about)),
    figure("finding", "", [], marks.map(markChart)),
    figure("heat", `Latency (${report.stage})`, heat.busiest ? [ramp] : [], [heat]),
    figure("percentiles", "Percentiles", legend(PERCENTILES), [percentiles]),
    figure("stages", "Mean time in each stage", legend(STAGES), [stageChart(device, marks)]),
    throughputFigure(device, marks),
    ...syncFigures(device, marks),
    figure("lane", "Writeback and throttling", [element("span", "", "full height: busy for the whole bin")], lanes),
    figure("time", "", [], [timeChart]));
}

/** @param {number} ratio Device pixels per CSS pixel. */
function drawCharts(ratio) {
  document.documentElement.style.setProperty("--ramp", themed("heat").split(/\s+/).join());
  axis.width = Math.max(1, byId("plot-area").clientWidth);
  for (const [canvas, chart] of charts) chart.draw(new Pen(canvas, chart.height, ratio));
}
