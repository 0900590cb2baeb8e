// Names come from recorded programs, so they only ever become text.

export type Child = Node | string | null | undefined | false;

/** Spells out characters that could hide or reorder text. */
export const visible = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (character) => {
    const hex = Number(character.codePointAt(0)).toString(16).padStart(2, "0");
    return hex.length === 2 ? `\\x${hex}` : `\\u{${hex}}`;
  });

/** As `visible`, but keeps line breaks. */
export const visibleLines = (text: string): string => text.split("\n").map(visible).join("\n");

/** Makes an element. Strings become text nodes, so a name is never parsed as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className: string, ...children: Child[]) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(typeof child === "string" ? visible(child) : child);
  return node;
}

export function button(label: string, onClick: () => void, className = ""): HTMLButtonElement {
  const node = element("button", className, label);
  node.type = "button";
  node.onclick = onClick;
  return node;
}
