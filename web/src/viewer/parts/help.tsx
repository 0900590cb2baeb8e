import { createRef } from "preact";
import { IconButton } from "./icon";

const KEYS: Record<string, [keys: string[], meaning: string][]> = {
  Time: [
    [["+", "w"], "Zoom in"],
    [["-", "s"], "Zoom out"],
    [["←", "a"], "Earlier"],
    [["→", "d"], "Later"],
    [["0"], "The whole recording"],
    [["l"], "Follow a running recorder"],
  ],
  Page: [
    [["1", "…", "6"], "The tabs"],
    [["n", "p"], "Next and previous finding"],
    [["/"], "The filters"],
    [["b"], "Show or hide the side panel"],
    [["t"], "Light or dark"],
    [["Esc"], "Close the I/O or the patch"],
    [["Ctrl Enter"], "Run the SQL"],
  ],
  "Heat map": [
    [["h"], "Go to the next heat map"],
    [["Enter"], "Start a patch, and select it"],
    [["←", "↑", "↓", "→"], "Move the patch"],
    [["Shift arrows"], "Resize it"],
    [["i"], "Go to the I/Os that are listed"],
  ],
  Mouse: [
    [["Drag"], "Zoom, if it is sideways"],
    [["Drag a box"], "Select a patch of a heat map"],
    [["Click"], "Select a cell, or explain a dot"],
    [["Ctrl wheel"], "Zoom around the pointer"],
    [["Double click"], "The whole recording"],
  ],
};

const dialog = createRef<HTMLDialogElement>();

export const toggleHelp = (): void => (dialog.current?.open ? dialog.current.close() : dialog.current?.showModal());

export const Help = () => (
  // Escape closes only this, and not the selection behind it.
  <dialog
    ref={dialog}
    class="help"
    aria-label="Keys"
    onClick={({ target }) => target === dialog.current && toggleHelp()}
    onKeyDown={(event) => event.key !== "?" && event.stopPropagation()}
  >
    <header>
      <h2>Keys and mouse</h2>
      <IconButton icon="close" label="Close" shortcut="Esc" onClick={toggleHelp} />
    </header>
    <div>
      {Object.entries(KEYS).map(([title, keys]) => (
        <section>
          <h3>{title}</h3>
          <dl>
            {keys.map(([names, meaning]) => (
              <>
                <dt>{names.map((name) => (name === "…" ? name : <kbd>{name}</kbd>))}</dt>
                <dd>{meaning}</dd>
              </>
            ))}
          </dl>
        </section>
      ))}
    </div>
  </dialog>
);
