// What the timeline's panels have in common.
import type { ComponentChildren } from "preact";
import { concerns } from "../../draw/finding";
import type { PlotOptions } from "../../draw/plot";
import { picture, ranked } from "../state/queries";
import { gapsOf } from "../state/recording";

export interface Track {
  /** As in a finding's `panels`. */
  kind: string;
  host: string;
  device?: string;
  draw(isLarge: boolean): ComponentChildren;
}

export const backdrop = (host: string, device?: string): Pick<PlotOptions, "marks" | "gaps"> => ({
  marks: ranked.value.map(({ finding }) => finding).filter((finding) => concerns(finding, host, device)),
  gaps: [
    ...gapsOf(host),
    ...(picture.latest.value?.unread ?? []).map(([since_us, until_us]) => ({ since_us, until_us, reason: "Not read yet." })),
  ],
});
