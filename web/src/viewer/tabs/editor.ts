// The SQL editor. It outlives its tab, so a draft is not lost.
import {
  autocompletion,
  closeBrackets,
  closeCompletion,
  type Completion,
  completeFromList,
  type CompletionSource,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { PostgreSQL, sql } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { Compartment } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Catalog } from "../state/answers";

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--snapshot)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--finding)" },
  { tag: tags.typeName, color: "var(--accent)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const look = EditorView.theme({
  "&": { height: "100%", fontSize: "12.5px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.55" },
  ".cm-content": { caretColor: "var(--ink) !important" },
  ".cm-gutters": { border: "0 !important", background: "var(--panel) !important", color: "var(--muted) !important" },
  ".cm-tooltip": {
    border: "1px solid var(--rule) !important",
    borderRadius: "6px",
    background: "var(--paper) !important",
    boxShadow: "var(--shadow)",
  },
  ".cm-tooltip li[aria-selected]": { background: "var(--accent) !important", color: "var(--paper) !important" },
  ".cm-placeholder": { color: "var(--muted)" },
});

const completionsOf = ({ name, columns }: Catalog["tables"][number]): Completion[] =>
  columns.map((column) => ({
    label: column.name,
    type: "property",
    detail: `${name} ${column.type}`,
    info: column.meaning,
    boost: 1,
  }));

function language({ tables }: Catalog) {
  const schema = Object.fromEntries(
    tables.map((table) => [
      table.name,
      { self: { label: table.name, type: "class", info: table.meaning, boost: 1 }, children: completionsOf(table) },
    ]),
  );
  // By itself, lang-sql offers columns only after a table's name and a dot.
  const bareColumns: CompletionSource = (context) => {
    const words = new Set(context.state.doc.toString().split(/[^\w.]+/));
    const named = tables.filter(({ name }) => words.has(name));
    const offered = named.length ? named : tables.filter(({ name }) => name === "io");
    return context.matchBefore(/\.\w*/) ? null : completeFromList(offered.flatMap(completionsOf))(context);
  };
  return [
    sql({ dialect: PostgreSQL, schema, upperCaseKeywords: true }),
    PostgreSQL.language.data.of({ autocomplete: bareColumns }),
  ];
}

export class Editor {
  private readonly language = new Compartment();
  readonly view: EditorView;

  constructor(run: () => void) {
    const then = (action: () => void) => () => (action(), true);
    this.view = new EditorView({
      extensions: [
        lineNumbers(),
        highlightSpecialChars(),
        history(),
        bracketMatching(),
        closeBrackets(),
        autocompletion({ icons: false }),
        keymap.of([
          { key: "Mod-Enter", run: then(() => (closeCompletion(this.view), run())) },
          { key: "Escape", run: then(() => this.view.contentDOM.blur()) },
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        syntaxHighlighting(colours),
        look,
        EditorView.lineWrapping,
        placeholder("SELECT … FROM io"),
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        this.language.of(sql({ dialect: PostgreSQL })),
      ],
    });
  }

  get text(): string {
    return this.view.state.doc.toString();
  }

  /** Undo brings back what was there. */
  set text(insert: string) {
    if (insert !== this.text) this.view.dispatch({ changes: { from: 0, to: this.view.state.doc.length, insert } });
  }

  insert(text: string): void {
    this.view.dispatch(this.view.state.replaceSelection(text));
    this.view.focus();
  }

  complete(catalog: Catalog): void {
    this.view.dispatch({ effects: this.language.reconfigure(language(catalog)) });
  }
}
