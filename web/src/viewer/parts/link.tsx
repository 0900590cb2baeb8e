import type { ComponentChildren } from "preact";
import { linkTo, type View } from "../state/address";

export const TabLink = ({ to, isCurrent, children }: { to: Partial<View>; isCurrent: boolean; children: ComponentChildren }) => (
  <a href={linkTo(to)} aria-current={isCurrent}>
    {children}
  </a>
);
