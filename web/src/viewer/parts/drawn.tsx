// Puts what the shared drawing code makes among Preact's elements.
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { TimeAxis } from "../../draw/axis";
import { term } from "../../draw/glossary";
import type { Plot, PlotOptions } from "../../draw/plot";
import { axis } from "../state/recording";

/** It is made again only when one of `from` changes, so that the focus and what is unfolded stay. */
export function Drawn({ make, from }: { make: () => Node; from: unknown[] }) {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => holder.current?.replaceChildren(make()), from);
  return <div class="drawn" ref={holder} />;
}

export const Term = ({ text, meaning }: { text: string; meaning?: string }) => (
  <Drawn make={() => term(text, meaning)} from={[text, meaning]} />
);

/** A plot that lives as long as the component does. */
export function usePlot<Made extends Pick<Plot<PlotOptions>, "destroy">>(Kind: new (axis: TimeAxis) => Made): Made {
  const plot = useMemo(() => new Kind(axis()), [Kind]);
  useEffect(() => () => plot.destroy(), [plot]);
  return plot;
}

export function Chart<Options extends PlotOptions>({
  kind,
  options,
}: {
  kind: new (axis: TimeAxis) => Plot<Options>;
  options: Options;
}) {
  const plot = usePlot(kind);
  useLayoutEffect(() => void plot.set(options), [plot, options]);
  return <Drawn make={() => plot.element} from={[plot]} />;
}
