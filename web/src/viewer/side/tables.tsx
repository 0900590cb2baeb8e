// The tables' documentation, beside the editor.
import { useState } from "preact/hooks";
import { Answered } from "../parts/states";
import type { Catalog } from "../state/answers";
import { catalog } from "../state/queries";
import { editor } from "../tabs/sql";

function Listing({ tables, functions }: Catalog) {
  const [search, setSearch] = useState("");
  const matches = ({ name, meaning }: { name: string; meaning: string }) =>
    `${name} ${meaning}`.toLowerCase().includes(search.toLowerCase());
  const found = tables
    .map((table) => (table.name.includes(search) ? table : { ...table, columns: table.columns.filter(matches) }))
    .filter((table) => table.columns.length || matches(table));
  return (
    <div class="catalog">
      <input
        type="text"
        placeholder="Search tables and columns"
        aria-label="Search tables and columns"
        value={search}
        onInput={({ currentTarget }) => setSearch(currentTarget.value)}
      />
      {found.map(({ name, meaning, columns }) => (
        <details key={name} open={search !== ""}>
          <summary>
            <code>{name}</code> <span class="muted">{meaning}</span>
          </summary>
          <dl>
            {columns.map((column) => (
              <>
                <dt>
                  <button class="link" title="Put it in the query" onClick={() => editor.insert(column.name)}>
                    <code>{column.name}</code>
                  </button>{" "}
                  <small>{column.type}</small>
                </dt>
                <dd>{column.meaning}</dd>
              </>
            ))}
          </dl>
        </details>
      ))}
      {!found.length && <p class="muted">No table or column matches.</p>}
      <h4>Functions</h4>
      {functions.split("\n").map((line) => (
        <p class="muted">{line}</p>
      ))}
    </div>
  );
}

export const Tables = () => (
  <Answered query={catalog} doing="Listing the tables…">
    {(answer) => <Listing {...answer} />}
  </Answered>
);
