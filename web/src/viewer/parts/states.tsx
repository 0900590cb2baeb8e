// Loading, empty and error states, and the frame around an answer.
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { openSql } from "../state/actions";
import { FILTERS, go, NO_FILTERS, view } from "../state/address";
import type { Warned } from "../state/answers";
import { axis } from "../state/recording";
import { messageOf, type Query } from "../state/server";

export const Loading = ({ children }: { children: ComponentChildren }) => (
  <div class="state loading" role="status">
    <i class="spinner" />
    {children}
  </div>
);

export const Failure = ({ message, retry }: { message: string; retry?: () => void }) => (
  <div class="failure" role="alert">
    <div>
      {message.split("\n").map((line) => (
        <p>{line}</p>
      ))}
    </div>
    {retry && <button onClick={() => retry()}>Try again</button>}
  </div>
);

/** A fault in one part leaves the others working. */
export function Guarded({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary(reportError);
  return error ? <Failure message={`This could not be drawn: ${messageOf(error)}`} retry={retry} /> : <>{children}</>;
}

export const isFiltered = (): boolean => FILTERS.some((filter) => view.value[filter].length);

/** It offers the ways to see more. */
export const Nothing = ({ children, offer }: { children: string; offer?: ComponentChildren }) => (
  <div class="state empty">
    <p>
      {children} in this period{isFiltered() && ", with these filters"}.
    </p>
    <div class="actions">
      {offer}
      {isFiltered() && <button onClick={() => go(NO_FILTERS)}>Clear the filters</button>}
      {!axis().isWhole && <button onClick={axis().reset}>Show the whole recording</button>}
    </div>
  </div>
);

export const Warnings = ({ of }: { of: (Warned | null)[] }) => (
  <>
    {[...new Set(of.flatMap((answer) => answer?.warnings ?? []))].map((warning) => (
      <p class="warning">{warning}</p>
    ))}
  </>
);

interface AnswerProps<Answer> {
  query: Query<Answer>;
  /** What is being done meanwhile. */
  doing: string;
  children: (answer: Answer) => ComponentChildren;
}

/** Never shows the answer to an earlier question, which would pass for this one's. */
export function Answered<Answer extends Warned>({ query, doing, children }: AnswerProps<Answer>) {
  const answer = query.current.value;
  if (query.error.value) return <Failure message={query.error.value} retry={query.retry} />;
  return answer ? (
    <>
      <Warnings of={[answer]} />
      {children(answer)}
    </>
  ) : (
    <Loading>{doing}</Loading>
  );
}

export const SqlButton = ({ sql, of }: { sql?: string | null; of: string }) =>
  sql ? (
    <button class="quiet" aria-label={`SQL of ${of}`} title="Open its query in the editor" onClick={() => openSql(sql)}>
      SQL
    </button>
  ) : null;

interface PanelProps {
  title: string;
  about?: ComponentChildren;
  sql?: string | null;
  tools?: ComponentChildren;
  kind?: string;
  children?: ComponentChildren;
}

/** Without children it is one line. */
export const Panel = ({ title, about, sql, tools, kind = "", children }: PanelProps) => (
  <section class={`panel ${children ? "" : "collapsed"}`} aria-label={title} data-kind={kind}>
    <header>
      <h2>
        <bdi>{title}</bdi>
      </h2>
      <div class="about">{about}</div>
      {tools}
      <SqlButton sql={sql} of={title} />
    </header>
    {children}
  </section>
);

interface SwitchProps<Value> {
  label: string;
  choices: [Value, string][];
  value: Value;
  onChoose(value: Value): void;
}

export const Switch = <Value extends string>({ label, choices, value, onChoose }: SwitchProps<Value>) => (
  <div class="switch" role="group" aria-label={label}>
    {choices.map(([choice, name]) => (
      <button aria-pressed={choice === value} onClick={() => onChoose(choice)}>
        {name}
      </button>
    ))}
  </div>
);
