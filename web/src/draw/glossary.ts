// What the terms in titles and columns mean.
import { element } from "./text";
import { explained } from "./tooltip";

/** By the term in lower case. */
export const GLOSSARY = new Map(
  Object.entries({
    q2g: "From when the I/O was queued until it got a request. It includes waits for a free tag, wbt and iocost.",
    q2d: "From when the I/O was queued until it was sent to the driver: its time in the kernel's queue, q2g included.",
    d2c: "From when the I/O was sent to the driver until it completed.",
    q2c: "From when the I/O was queued until it completed: its whole latency in the block layer, without any time that io.max held it.",
    "device time": "The part of the latency spent below the lowest driver, which is in the disk itself.",
    felt: "What the task felt: the I/O's latency, and before that the time that a cgroup's io.max held it.",
    held: "The time that a cgroup's io.max held the I/O before it was queued.",
    "in this layer": "The time in this device's queue or, for a volume, in its own work.",
    below: "The time in the driver and the disk or, for a volume, in the disks beneath it.",
    blocked: "How long threads could not go on, summed over them. I/Os that one thread awaits at once count once.",
    wait: "Time before the driver, and time in the driver beyond what is usual, summed over the I/Os.",
    culprit: "Who or what caused the trouble.",
    victim: "Who waited.",
    aggressor: "Who owned the requests that were in the way.",
    aggressor_comm: "The name of the aggressor's process.",
    owner: "Who caused the I/O. For writeback that is who dirtied the pages, not the kernel's flusher.",
    confidence:
      "High: the kernel itself shows the cause, or two kinds of evidence agree. Medium: it is inferred. Low: something is missing.",
    episodes: "How many separate times it happened.",
    itself: "It waited behind its own I/O, which harms nobody else.",
    nobody: "Nothing was in the way, or the disk itself was slow.",
    others: "Requests with no known owner, or of owners with too small a share to be listed.",
    comm: "The name of the thread.",
    ts: "When it began.",
    io_id: "Identifies the I/O in this recording. `ioquery explain --io` takes it.",
    ios: "The number of I/Os.",
    iops: "I/Os a second.",
    pieces: "The I/Os, with each part of a split one counted.",
    depth: "The mean number of I/Os under way at once.",
    p50: "The median: half took longer.",
    p99: "One in a hundred took longer.",
    p999: "One in a thousand took longer.",
    io_wait: "The part of the calls' time spent waiting for I/O that no throttle held.",
    throttled: "The time for which the kernel held it back on purpose.",
    outstanding: "How long it had gone without completing.",
    is_durable: "Whether the write had to reach the medium, by a cache flush or FUA.",
    is_writeback: "Whether the kernel's flusher wrote those requests for their owner.",
    nr_requests: "How many requests the disk's queue can hold.",
  }),
);

/** Underlined and explained if the glossary has it, and otherwise plain. */
export function term(text: string, meaning = GLOSSARY.get(text.toLowerCase())): HTMLElement {
  if (!meaning) return element("span", "", text);
  const node = explained(element("span", "term", text), meaning);
  node.tabIndex = 0;
  return node;
}
