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
  /** Turns a table of many columns and few rows on its side. */
  isNarrow?: boolean;
  /** What to show for a cell in place of its text, such as a button. `column` is its name in the table given. */
  render?: (row: number, column: string) => Child;
  /** Called when a row is clicked. For the keyboard, `render` a button in it. */
  onRow?: (row: number) => void;
}

const NUMBER = /^([≥<>]? ?-?[\d,.]+( ?[\p{L}%/]{1,5})?|[-–]?)$/u;
const MOST_TURNED_ROWS = 3;
const MOST_NARROW_COLUMNS = 5;
const DURATION = /^[\d.]+ (ns|µs|ms|s)$/;

/** A box that scrolls sideways, while the first column stays. */
export function scrollingTable(className: string, headings: HTMLElement[], rows: HTMLElement[]): HTMLElement {
  const body = element("tbody", "");
  for (const row of rows) body.append(row);
  return element(
    "div",
    "scroll",
    element("table", className, headings.length > 0 && element("thead", "", element("tr", "", ...headings)), body),
  );
}

export const cell = (tag: "th" | "td", className: string, ...content: Child[]): HTMLElement =>
  element(tag, className, element("div", "cell", ...content));

/** The column `owner` comes first, so that it stays on screen. A `device` of durations is called "device time". */
export function table(
  { columns, cells, terms }: Table,
  { numeric, isVerbatim, isNarrow, render, onRow }: TableOptions = {},
): HTMLElement {
  const order = columns.map((_, column) => column);
  if (!isVerbatim) order.sort((a, b) => Number(columns[b] === "owner") - Number(columns[a] === "owner"));
  const classes = columns.map((_, column) =>
    (numeric?.[column] ?? cells.every((row) => NUMBER.test(row[column] ?? ""))) ? "number" : "",
  );
  const title = (column: number) => {
    const isDeviceTime = columns[column] === "device" && classes[column] && cells.some((row) => DURATION.test(row[column] ?? ""));
    const isRepeated = columns[column] === "device" && columns.indexOf("device") < column;
    return !isVerbatim && (isDeviceTime || isRepeated) ? "device time" : columns[column];
  };
  const heading = (column: number) => term(title(column), terms?.find(({ term }) => term === title(column))?.meaning);
  const content = (row: number, column: number) =>
    render?.(row, columns[column]) || (cells[row][column] ?? element("span", "muted", UNOBSERVED));
  if (isNarrow && cells.length <= MOST_TURNED_ROWS && columns.length > MOST_NARROW_COLUMNS) {
    const turned = (column: number) =>
      element("tr", "", cell("th", "", heading(column)), ...cells.map((_, row) => cell("td", "number", content(row, column))));
    return scrollingTable("turned", [], order.map(turned));
  }
  const rows = cells.map((_, row) => {
    const node = element(
      "tr",
      onRow ? "clickable" : "",
      ...order.map((column) => cell("td", classes[column], content(row, column))),
    );
    // Selecting a name in order to copy it is no click.
    if (onRow) node.onclick = () => getSelection()?.isCollapsed !== false && onRow(row);
    return node;
  });
  return scrollingTable(
    "",
    order.map((column) => cell("th", classes[column], heading(column))),
    rows,
  );
}
