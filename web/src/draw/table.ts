import { term } from "./glossary";
import { type Child, element } from "./text";
import { UNOBSERVED } from "./units";

/** Already formatted for people. */
export interface Table {
  columns: string[];
  cells: (string | null)[][];
  /** What columns mean here, ahead of the glossary. */
  terms?: { term: string; meaning: string }[];
}

export interface TableOptions {
  /** Which columns are aligned right. By default, those that look like numbers. */
  numeric?: boolean[];
  /** Keeps the columns' names and order, as for the user's own query. */
  isVerbatim?: boolean;
  /** What to show for a cell in place of its text, such as a button. `column` is its name in the table given. */
  render?: (row: number, column: string) => Child;
  /** Called when a row is clicked. For the keyboard, `render` a button in it. */
  onRow?: (row: number) => void;
}

const NUMBER = /^([≥<>]? ?-?[\d,.]+( ?[\p{L}%/]{1,5})?|[-–]?)$/u;
const DURATION = /^[\d.]+ (ns|µs|ms|s)$/;

/** A box that scrolls sideways, while the first column stays. */
export function scrollingTable(className: string, headings: HTMLElement[], rows: HTMLElement[]): HTMLElement {
  const body = element("tbody", "");
  for (const row of rows) body.append(row);
  return element("div", "scroll", element("table", className, element("thead", "", element("tr", "", ...headings)), body));
}

export const cell = (tag: "th" | "td", className: string, ...content: Child[]): HTMLElement =>
  element(tag, className, element("div", "cell", ...content));

/** The column `owner` comes first, so that it stays on screen. A `device` of durations is called "device time". */
export function table({ columns, cells, terms }: Table, { numeric, isVerbatim, render, onRow }: TableOptions = {}): HTMLElement {
  const order = columns.map((_, column) => column);
  if (!isVerbatim) order.sort((a, b) => Number(columns[b] === "owner") - Number(columns[a] === "owner"));
  const classes = columns.map((_, column) => ((numeric?.[column] ?? cells.every((row) => NUMBER.test(row[column] ?? ""))) ? "number" : ""));
  const title = (column: number) => {
    const isDeviceTime = columns[column] === "device" && classes[column] && cells.some((row) => DURATION.test(row[column] ?? ""));
    const isRepeated = columns[column] === "device" && columns.indexOf("device") < column;
    return !isVerbatim && (isDeviceTime || isRepeated) ? "device time" : columns[column];
  };
  const rows = cells.map((texts, row) => {
    const content = (column: number) => render?.(row, columns[column]) || (texts[column] ?? element("span", "muted", UNOBSERVED));
    const node = element("tr", onRow ? "clickable" : "", ...order.map((column) => cell("td", classes[column], content(column))));
    // Selecting a name in order to copy it is no click.
    if (onRow) node.onclick = () => getSelection()?.isCollapsed !== false && onRow(row);
    return node;
  });
  const heading = (column: number) => term(title(column), terms?.find(({ term }) => term === title(column))?.meaning);
  return scrollingTable("", order.map((column) => cell("th", classes[column], heading(column))), rows);
}
