// A chart under its title. The leading finding decides whether it is large.
import { concerns } from "../draw/finding";
import type { Plot, PlotOptions } from "../draw/plot";
import { type Child, element } from "../draw/text";
import type { PanelKind } from "./data";
import { report } from "./report";

export interface Place {
  host: string;
  /** Null for a whole host. */
  device: string | null;
}

export interface About extends Place {
  kind: PanelKind;
  /** Tells it from the others of its kind. */
  name?: string;
  title: string;
  note?: Child;
}

export interface Panel extends About {
  figure: HTMLElement;
  draw(isLarge: boolean): void;
}

type Own<Options> = Omit<Options, "title" | "marks">;

/** `options` is asked again each time that it is drawn. */
export function panel<Options extends PlotOptions>(about: About, plot: Plot<Options>, options: (isLarge: boolean) => Own<Options>): Panel {
  const { host, device, kind, name, title, note } = about;
  const figure = element("figure", kind, element("figcaption", "", element("b", "", title), note && element("span", "muted", note)), plot.element);
  figure.dataset.name = name ?? kind;
  const marks = report.findings.filter((finding) => concerns(finding, host, device ?? undefined));
  return { ...about, figure, draw: (isLarge) => plot.set({ ...options(isLarge), title, marks } as unknown as Options) };
}

export const chartHeight = (isLarge: boolean): number => (isLarge ? 190 : 104);
