import { computed, effect } from "@preact/signals";
import { options, render } from "preact";
import { visible } from "../draw/text";
import { App } from "./app";
import { listenToUser, restoreTheme } from "./keys";
import { recording, watchRecording } from "./state/recording";

const spelt = (child: unknown): unknown =>
  typeof child === "string" ? visible(child) : Array.isArray(child) ? child.map(spelt) : child;

// Preact never parses a string as markup. This also spells out, in every element, what could hide or reorder text.
const nextHook = options.vnode;
options.vnode = (node) => {
  const props = node.props as Record<string, unknown>;
  if (props && typeof node.type !== "object")
    for (const name of ["children", "title"]) if (name in props) props[name] = spelt(props[name]);
  nextHook?.(node);
};

const path = computed(() => recording.value?.path);
effect(() => {
  if (path.value === undefined) return;
  document.title = `${visible(path.value)} · ioquery`;
});

const stopWaiting = effect(() => {
  if (!recording.value) return;
  listenToUser();
  stopWaiting();
});

restoreTheme();
render(<App />, document.body.appendChild(Object.assign(document.createElement("div"), { id: "app" })));
void watchRecording();
