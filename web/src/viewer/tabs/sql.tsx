// The editor, its result, and downloads.
import { computed, effect } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { table } from "../../draw/table";
import { element } from "../../draw/text";
import { count, counted } from "../../draw/units";
import { Drawn } from "../parts/drawn";
import { Answered, Failure } from "../parts/states";
import { openSql } from "../state/actions";
import { view } from "../state/address";
import type { Rows } from "../state/answers";
import { catalog, rows } from "../state/queries";
import { ask, messageOf } from "../state/server";
import { Editor } from "./editor";

const EXAMPLES = Object.entries({
  "Latency by owner":
    "SELECT device, cgroup, op, count(*) AS ios,\n       percentile(q2c_ns, 0.5) AS p50_ns, percentile(q2c_ns, 0.99) AS p99_ns\nFROM io GROUP BY device, cgroup, op ORDER BY ios DESC",
  "The busiest files":
    "SELECT file, count(*) AS ios, sum(bytes) AS bytes\nFROM io WHERE is_top_layer GROUP BY file ORDER BY bytes DESC LIMIT 20",
  "The slowest calls": "SELECT ts, comm, op, file, dur_ns FROM vfs ORDER BY dur_ns DESC NULLS LAST LIMIT 20",
});

function run(): void {
  if (editor.text === view.value.sql) rows.retry();
  else if (editor.text.trim()) openSql(editor.text);
}

export const editor = new Editor(run);

const linkedSql = computed(() => view.value.sql);
effect(() => void (editor.text = linkedSql.value));
effect(() => void (catalog.latest.value && editor.complete(catalog.latest.value)));

async function download(format: string, signal: AbortSignal): Promise<void> {
  const link = element("a", "");
  link.href = URL.createObjectURL(await (await ask(`download?format=${format}`, signal, editor.text)).blob());
  link.download = `result.${format}`;
  link.click();
  URL.revokeObjectURL(link.href);
}

const Result = (answer: Rows) => (
  <>
    <p class="muted" role="status">
      {answer.is_cut
        ? `The first ${count(answer.cells.length)} rows. A download has them all.`
        : counted(answer.cells.length, "row")}
    </p>
    <Drawn make={() => table(answer, { numeric: answer.numeric, isVerbatim: true })} from={[answer.cells]} />
  </>
);

export function Sql() {
  const [format, setFormat] = useState<string | null>(null);
  const [failure, setFailure] = useState<string | null>(null);
  useEffect(() => {
    if (!format) return;
    const left = new AbortController();
    setFailure(null);
    download(format, left.signal)
      .catch((error) => left.signal.aborted || setFailure(messageOf(error)))
      .finally(() => left.signal.aborted || setFormat(null));
    return () => left.abort();
  }, [format]);
  useEffect(() => setFailure(null), [rows.isLoading.value]);
  const cancel = () => (format ? setFormat(null) : rows.cancel());
  return (
    <div class="sql-tab">
      <section class="panel editor" aria-label="Editor">
        <Drawn make={() => editor.view.dom} from={[]} />
        <footer>
          <button class="primary" title="Ctrl+Enter" onClick={run}>
            Run
          </button>
          {(rows.isLoading.value || format) && <button onClick={cancel}>Cancel</button>}
          <span class="about">
            {format ? "Making the file…" : "It reads the whole recording, whatever the zoom and the filters."}
          </span>
          <button onClick={() => setFormat("csv")}>Download CSV</button>
          <button onClick={() => setFormat("parquet")}>Download Parquet</button>
        </footer>
      </section>
      <section class="panel result" aria-label="Result">
        {failure && <Failure message={failure} />}
        {view.value.sql ? (
          <Answered query={rows} doing="Running…">
            {(answer) => <Result {...answer} />}
          </Answered>
        ) : (
          <div class="state empty">
            <p>Write a query and press Ctrl+Enter, open any panel's with its SQL button, or start from one of these.</p>
            <div class="actions">
              {EXAMPLES.map(([title, sql]) => (
                <button onClick={() => openSql(sql)}>{title}</button>
              ))}
            </div>
          </div>
        )}
      </section>
    </div>
  );
}
