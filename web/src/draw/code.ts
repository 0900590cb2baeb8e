// SQL and commands, to be copied.
import { button, type Child, element, visibleLines } from "./text";

const CONFIRMATION_MS = 1500;

/** Unlike `navigator.clipboard`, this also works on a page served over plain HTTP. */
function copy(text: string): boolean {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return isCopied;
}

/** What is copied is what is shown, so nothing unseen reaches a terminal. `where` says where to run it. */
export function codeBlock(text: string, where: string, ...actions: Child[]): HTMLElement {
  // A line that wraps is indented, so that it is not taken for two.
  const lines = visibleLines(text)
    .split(/(?<=\n)/)
    .map((textContent) => Object.assign(element("span", ""), { textContent }));
  const block = element("pre", "", ...lines);
  const copier = button(
    "Copy",
    () => {
      getSelection()?.selectAllChildren(block);
      const isCopied = copy(block.textContent ?? "");
      if (isCopied) getSelection()?.removeAllRanges();
      copier.textContent = isCopied ? "Copied" : "Press Ctrl+C";
      setTimeout(() => (copier.textContent = "Copy"), CONFIRMATION_MS);
    },
    "copy",
  );
  copier.ariaLive = "polite";
  return element("div", "code", element("div", "code-bar", element("span", "muted", where), ...actions, copier), block);
}

const shellWord = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** A `where` for SQL. `path` is the recording's, if the page knows it. */
export const whereToRunSql = (path?: string): string =>
  `Save it as q.sql and run: ioquery sql ${path ? shellWord(path) : "RECORDING"} - <q.sql`;
