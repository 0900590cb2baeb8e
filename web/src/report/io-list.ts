// Single I/Os in a table, with the command that explains the chosen one.
import { table } from "../draw/table";
import { button, element } from "../draw/text";
import { duration, size } from "../draw/units";
import { explainBlock } from "./commands";
import type { Owner } from "./data";
import type { Io } from "./ios";
import { clock, placeOf, report, roleOf } from "./report";

/** A name, with its part in the leading finding. */
export function ownerLabel(name: string, owner: Owner, host: string): HTMLElement {
  const role = roleOf(owner, host);
  return element("span", "", element("bdi", "", name), " ", role && element("span", `role ${role}`, role));
}

const optional = (ns: number | null) => (ns === null ? null : duration(ns));

const COLUMNS: Record<string, (io: Io) => string | null> = {
  owner: (io) => io.process,
  felt: (io) => `${io.isOpen ? "≥ " : ""}${duration(io.felt_ns)}`,
  held: (io) => optional(io.held_ns),
  q2d: (io) => optional(io.q2d_ns),
  "device time": (io) => optional(io.device_ns),
  "queued at": (io) => clock.time(io.us),
  disk: (io) => (report.devices.length > 1 ? placeOf(io.disk) : null),
  op: (io) => io.op,
  size: (io) => size(io.bytes),
  file: (io) => io.file,
  io_id: (io) => io.id,
};

/** `chosen` starts with its command shown. */
export function ioList(ios: Io[], chosen: Io | undefined = ios[0]): HTMLElement {
  const columns = Object.entries(COLUMNS).filter(([, text]) => ios.some((io) => text(io) !== null));
  const command = element("div", "explain");
  const choose = (io: Io) => {
    for (const [row, node] of [...rows.querySelectorAll("tbody tr")].entries()) node.classList.toggle("chosen", ios[row] === io);
    command.replaceChildren(...(io.id === null
      ? [element("p", "muted", "The marked I/O is in the thinned past, which has too little of it to explain.")]
      : [element("p", "muted", "What the marked I/O waited for (click a row for another):"), explainBlock(io.id)]));
  };
  const rows = table({ columns: columns.map(([name]) => name), cells: ios.map((io) => columns.map(([, text]) => text(io))) }, {
    onRow: (row) => choose(ios[row]),
    render(row, column) {
      const io = ios[row];
      if (column === "owner") return ownerLabel(io.process, io.owner, io.disk.host);
      return column === "io_id" && io.id !== null && button(io.id, () => choose(io), "link");
    },
  });
  if (chosen) choose(chosen);
  return element("div", "ios", rows, command);
}
