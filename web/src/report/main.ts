// Puts the page together, and prepares it for printing.
import { findingCard } from "../draw/finding";
import { GLOSSARY } from "../draw/glossary";
import { healthCard } from "../draw/health";
import { button, type Child, element, visible } from "../draw/text";
import { setTheme } from "../draw/theme";
import { blameInView } from "./blame";
import { sqlBlock } from "./commands";
import { axis, clock, hasSeveralHosts, report } from "./report";
import { slowestInView } from "./slowest";
import { arrange, hasCharts, showFinding, timeline } from "./timeline";

/** Explained at the foot of the page besides those that are underlined on it. */
const TERMS_OF_CHARTS = ["q2g", "q2d", report.stage.toLowerCase(), "p50", "p99"];

function section(id: string, title: string, ...content: Child[]): HTMLElement {
  const node = element("section", "", element("h2", "", title), ...content);
  node.id = id;
  node.hidden = !content.some(Boolean);
  return node;
}

function verdict(): HTMLElement {
  const cards = report.findings.map((finding, index) => findingCard(finding, {
    rank: index + 1, clock, hasSeveralHosts, isOpen: index === 0, showSql: sqlBlock,
    actions: [hasCharts && button("Show in charts", () => showFinding(finding))],
  }));
  const instead = () => (report.selects_nothing ? element("p", "card", `${report.notes[0]}.`) : healthCard(report.health, hasSeveralHosts, report.filters));
  // The card of a healthy report speaks of losses itself.
  const notes = cards.length ? [report.health.loss_in_words, ...new Set([...report.health.lost, ...report.notes])] : report.notes;
  return element("div", "verdict",
    element("div", "cards", ...(cards.length ? cards : [instead()])),
    notes.length > 0 && element("aside", "notes", element("h4", "", "About this recording"), ...notes.map((note) => element("p", "", note))));
}

/** For paper and for fingers, which cannot hover. */
function terms(): HTMLElement {
  const used = new Set([...TERMS_OF_CHARTS, ...[...document.querySelectorAll(".term")].map(({ textContent }) => textContent?.toLowerCase())]);
  const entries = [...GLOSSARY].filter(([term]) => used.has(term));
  return element("dl", "card glossary", ...entries.map(([term, meaning]) => element("div", "", element("dt", "", term), element("dd", "", meaning))));
}

function queries(): HTMLElement {
  const usual = report.health.usual ? [{ title: "Usual latency", sql: report.health.usual.sql }] : [];
  const each = [...usual, ...report.queries].map(({ title, sql }) => element("details", "", element("summary", "", title), sqlBlock(sql)));
  return element("div", "card", ...each);
}

/** Paper cannot be clicked, so evidence is opened for it. */
function listenToPrinting(): void {
  let folded: Element[] = [];
  const setPrinting = (isPrinting: boolean) => {
    if (isPrinting) folded = [...document.querySelectorAll("details.evidence:not([open])")];
    for (const details of folded) details.toggleAttribute("open", isPrinting);
    document.documentElement.classList.toggle("printing", isPrinting);
    setTheme(isPrinting ? "light" : null);
    axis.redraw();
  };
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
}

const hosts = report.hosts.join(", ");
if (hosts) document.title += `: ${visible(hosts)}`;
const main = element("main", "",
  section("findings", "Findings", verdict()),
  section("timeline", "Timeline", ...timeline(section("blame", "Who waited for whom", blameInView()), section("slowest", "Slowest I/Os", slowestInView()))));
document.body.append(
  element("header", "",
    element("h1", "", "Storage report ", element("bdi", "muted", hosts)),
    element("p", "muted", clock.period(report, { withDate: true, withZone: true })),
    report.filters && element("p", "filtered", "Only for ", element("bdi", "", report.filters), ". Trouble that others had is left out.")),
  main);
main.append(section("terms", "Terms", terms()), section("queries", "The queries behind the pictures", queries()));
arrange();
listenToPrinting();
