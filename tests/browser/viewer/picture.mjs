// Makes docs/viewer.png.
import { join } from "node:path";
import { ROOT, withViewer } from "./session.mjs";

await withViewer("samples/incidents/noisy_neighbour", async (session) => {
  await session.page.setViewportSize({ width: 1400, height: 830 });
  await session.page.emulateMedia({ colorScheme: "dark" });
  await session.open();
  await session.drag(session.main.locator(".timebar"), [0.38, 0.9], [0.98, 0.9]);
  await session.drag(session.panel("heat"), [0.33, 0.06], [0.69, 0.42]);
  await session.page.mouse.move(0, 0);
  await session.page.screenshot({ path: join(ROOT, "docs/viewer.png") });
});
