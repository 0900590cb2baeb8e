// The charts of a host: what its tasks slept for, pressure, states and the kernel's log.

/** As many as page.css has colours for. The other kinds are drawn as one. */
const MOST_KINDS = 7;
const MOST_NOTICES_IN_A_TOOLTIP = 5;
/** From top to bottom. */
const RESOURCES = [
  { name: "io", label: "I/O", meaning: "some task waited for I/O", colour: "device" },
  { name: "memory", label: "memory", meaning: "some task waited for memory", colour: "p99" },
  { name: "cpu", label: "CPU", meaning: "some task waited for a CPU", colour: "queue" },
  { name: "quota", label: "quota", meaning: "held by its CPU quota", colour: "throttle" },
];

/** @param {Measure[]} values */
const sumOf = (values) => values.map(Number).reduce((sum, value) => sum + value, 0);

/** The kinds that took most, from the bottom of the stack up. @param {Lane[]} blocked */
function kindLayers(blocked) {
  const ranked = blocked.map((lane) => ({ lane, at: lookUp(lane.bin), ns: sumOf(lane.busy_ns) })).sort((a, b) => b.ns - a.ns);
  const groups = [...ranked.slice(0, MOST_KINDS).map((kind) => [kind]), ranked.slice(MOST_KINDS)].filter((group) => group.length);
  return groups.map((group, index) => ({
    label: group.length > 1 ? "the rest" : group[0].lane.name,
    colour: index < MOST_KINDS ? `kind-${index + 1}` : "other",
    ns: (/** @type {number} */ bin) => sumOf(group.map(({ lane, at }) => at(lane.busy_ns, bin))),
  }));
}

/** Its height is the mean number of threads that were asleep. @param {Lane[]} blocked @param {Mark[]} marks @returns {Chart} */
function blockedChart(blocked, marks) {
  const layers = kindLayers(blocked);
  const bins = [...new Set(blocked.flatMap(({ bin }) => bin))];
  const totals = new Map(bins.map((bin) => [bin, sumOf(layers.map(({ ns }) => ns(bin)))]));
  const weight = (/** @type {number} */ bin) => totals.get(bin) || -1;
  const threads = (/** @type {number} */ ns) => ns / (report.bin_ms * 1e6);
  return {
    height: 132,
    weight,
    read: (bin) => weight(bin) < 0 ? [] : [
      ...layers.filter(({ ns }) => ns(bin)).map(({ label, ns, colour }) => /** @type {Reading} */ ([label, duration(ns(bin)), colour])).reverse(),
      ["threads asleep, on average", threads(weight(bin)).toFixed(2)],
    ],
    draw(pen) {
      const stacks = peaks(bins, weight).map((column) => ({ ...column, ns: 0 }));
      const scale = linearScale(Math.max(1, ...stacks.map(({ bin }) => Number(threads(weight(bin)).toFixed(2)))));
      const y = pen.grid({ ...scale, label: (tick) => count(tick) }, marks);
      for (const { ns, colour } of layers) {
        pen.colour(colour);
        for (const stack of stacks) {
          const bottom = y(threads(stack.ns));
          stack.ns += ns(stack.bin);
          pen.box(stack.left, y(threads(stack.ns)), stack.width, bottom - y(threads(stack.ns)));
        }
      }
    },
  };
}

/** @param {string} label @param {string} colour @param {Notice[]} notices @returns {Chart} */
function noticeChart(label, colour, notices) {
  const placed = notices.map((notice) => {
    const [first, last] = [notice.since_ms, notice.until_ms ?? notice.since_ms].map((ms) => clamp(Math.floor(binOfMs(ms)), 0, BIN_COUNT - 1));
    return { ...notice, first, last };
  });
  const inBin = (/** @type {number} */ bin) => placed.filter(({ first, last }) => first <= bin && bin <= last);
  return {
    height: ROW_HEIGHT,
    weight: (bin) => inBin(bin).length,
    read(bin) {
      const all = inBin(bin).map(({ place, text }) => /** @type {Reading} */ ([place ?? label, text, colour]));
      const more = all.splice(MOST_NOTICES_IN_A_TOOLTIP).length;
      return more ? [...all, ["and", `${count(more)} more`]] : all;
    },
    draw(pen) {
      pen.lane(label);
      pen.colour(colour);
      for (const { first, last } of placed.filter(({ first, last }) => last >= axis.from && first < axis.to)) {
        const [left, right] = [Math.max(0, axis.x(first)), Math.min(axis.width, axis.x(last + 1))];
        pen.box(left, ROW_HEIGHT / 2 - 1, right - left, 4);
        if (axis.shows(first)) pen.box(Math.min(left, axis.width - 2), 2, 2, ROW_HEIGHT - 2);
      }
    },
  };
}

/** Their text, for paper and for searching. @param {Host} host */
function noticeTable({ states, log }) {
  const notices = [...states.notices, ...log.notices].sort((a, b) => a.since_ms - b.since_ms);
  const cells = notices.map(({ since_ms, until_ms, place, text }) => [period(since_ms, until_ms ?? since_ms), place ?? UNOBSERVED, text]);
  const leftOut = states.left_out + log.left_out;
  return cells.length ? element("details", "notices",
    element("summary", "", `States and log lines (${count(cells.length)}${leftOut ? `, and ${count(leftOut)} not shown` : ""})`),
    plainTable({ columns: ["time", "device", "what"], cells })) : null;
}

/** Null if nothing happened on it. @param {Host} host */
function hostCharts(host) {
  const marks = marksOf((finding) => (finding.host ?? host.host) === host.host);
  const kinds = kindLayers(host.blocked).map(({ label, colour }) => element("span", "", swatch(colour), label));
  const pressure = host.pressure.map(({ cgroup, lanes }) => figure("pressure", `Pressure on ${cgroup ?? "the host"}`,
    [element("span", "", "full height: stalled for the whole bin")],
    RESOURCES.flatMap((look) => lanes.filter(({ name }) => name === look.name).map((lane) => laneChart(lane, look)))));
  const notices = [{ label: "state", colour: "throttle", ...host.states }, { label: "log", colour: "max", ...host.log }]
    .filter(({ notices }) => notices.length).map(({ label, colour, notices }) => noticeChart(label, colour, notices));
  const figures = [
    figure("blocked", "Threads asleep, without kernel threads", kinds, kinds.length ? [blockedChart(host.blocked, marks)] : []),
    ...pressure,
    figure("notice", "States of devices, and the kernel's log", [], notices),
  ];
  return figures.some(Boolean) ? element("div", "host",
    element("h3", "", "Waits ", element("bdi", "muted", `on ${host.host}`)),
    figure("finding", "", [], marks.map(markChart)),
    ...figures,
    figure("time", "", [], [timeChart]),
    noticeTable(host)) : null;
}
