// The charts of how much a device did: its throughput, and the syncs of the files on it.

/** @typedef {{label: string, colour: string, rate: (bin: number) => Measure}} Layer */

/** Stacks rates, from the bottom up.
 * @param {number[]} bins @param {Layer[]} layers @param {(most: number) => Scale} scaleUpTo
 * @param {(rate: number) => string} describe @param {Mark[]} marks @returns {Chart} */
function rateChart(bins, layers, scaleUpTo, describe, marks) {
  const weight = (/** @type {number} */ bin) => layers.reduce((sum, { rate }) => sum + (rate(bin) ?? 0), 0) || -1;
  return {
    height: 96,
    weight,
    read: (bin) => weight(bin) < 0 ? [] :
      layers.map(({ label, rate, colour }) => /** @type {Reading} */ ([label, describe(rate(bin) ?? 0), colour])).reverse(),
    draw(pen) {
      const stacks = peaks(bins, weight).map((column) => ({ ...column, height: 0 }));
      const y = pen.grid(stacks.length ? scaleUpTo(Math.max(4, ...stacks.map(({ bin }) => weight(bin)))) : EMPTY_SCALE, marks);
      for (const { rate, colour } of layers) {
        pen.colour(colour);
        for (const stack of stacks.filter(({ bin }) => rate(bin))) {
          const bottom = y(stack.height);
          stack.height += rate(stack.bin) ?? 0;
          // A trickle beside a flood still shows.
          const top = Math.min(y(stack.height), bottom - 1);
          pen.box(stack.left, top, stack.width, bottom - top);
        }
      }
    },
  };
}

/** Its ticks are round in KiB, MiB and so on. @param {number} most @returns {Scale} */
function byteScale(most) {
  const unit = 1024 ** Math.floor(Math.log2(most / 4) / 10);
  const { share, ticks } = linearScale(most / unit);
  const name = ["B", "KiB", "MiB", "GiB", "TiB"][Math.log2(unit) / 10];
  return { share: (bytes) => share(bytes / unit), ticks: ticks.map((tick) => tick * unit), label: (tick) => `${tick / unit} ${name}` };
}

/** @param {Device} device @param {Mark[]} marks */
function throughputFigure({ throughput }, marks) {
  const at = lookUp(throughput.bin);
  const perSecond = (/** @type {number[]} */ bytes) => (/** @type {number} */ bin) => ((at(bytes, bin) ?? 0) * 1e3) / report.bin_ms;
  const layers = [
    { label: "read", colour: "device", rate: perSecond(throughput.read_bytes) },
    { label: "written", colour: "request", rate: perSecond(throughput.write_bytes) },
  ];
  const chart = rateChart(throughput.bin, layers, byteScale, (rate) => `${size(rate)}/s`, marks);
  return figure("throughput", "Bytes a second", legend(layers), throughput.bin.length ? [chart] : []);
}

/** @param {Device} device @param {Mark[]} marks */
function syncFigures({ syncs }, marks) {
  if (!syncs.bin.length) return [];
  const at = lookUp(syncs.bin);
  const layers = [{ label: "syncs", colour: "p50", rate: (/** @type {number} */ bin) => at(syncs.per_s, bin) }];
  const describe = (/** @type {Measure} */ rate) => `${count(rate)}/s`;
  const rates = rateChart(syncs.bin, layers, (most) => ({ ...linearScale(most), label: count }), describe, marks);
  const latency = percentileChart(syncs, (bin) => [["syncs", describe(at(syncs.per_s, bin))]], marks);
  const about = element("span", "", `every fsync and fdatasync, in steps of ${duration(syncs.step_ms * 1e6)}`);
  return [
    figure("syncs", "Sync latency", [...legend(PERCENTILES), about], [latency]),
    figure("sync-rate", "Syncs a second", [], [rates]),
  ];
}
