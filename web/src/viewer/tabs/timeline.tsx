// All panels on the one time axis. The leading finding's come first, and large.
import { Fragment } from "preact";
import { concerns } from "../../draw/finding";
import { count, counted } from "../../draw/units";
import { Failure, Loading, Nothing, Warnings } from "../parts/states";
import { above, leading, picture, progress } from "../state/queries";
import { diskTracks } from "./disks";
import { hostTracks } from "./hosts";
import type { Track } from "./track";

/** The report has panels that the viewer has not. These stand in for them. */
const NEAREST = new Map([
  ["stages", "depth"],
  ["syncs", "waits"],
]);

/** Its place among the leading finding's panels, or Infinity. */
function prominence({ kind, host, device }: Track): number {
  const finding = leading.value;
  const place =
    finding && concerns(finding, host, device) ? finding.panels.map((panel) => NEAREST.get(panel) ?? panel).indexOf(kind) : -1;
  // A finding without a disk would otherwise make every disk large.
  return place < 0 || (device !== undefined && finding?.device === null) ? Infinity : place;
}

function Reading() {
  const { read = 0, total = 0 } = progress.value ?? {};
  return (
    <Loading>
      Reading the recording…
      {total > 0 && (
        <>
          <progress value={read} max={total} />
          {count(read)} of {counted(total, "segment")}
        </>
      )}
    </Loading>
  );
}

export function Timeline() {
  const [io, rest] = [picture.latest.value, above.latest.value];
  if (picture.error.value) return <Failure message={picture.error.value} retry={picture.retry} />;
  if (!io) return <Reading />;
  const tracks = [
    ...io.disks.flatMap((disk) => diskTracks(disk, io.bins)),
    ...(rest?.hosts.flatMap((host) => hostTracks(host, rest)) ?? []),
  ];
  tracks.sort((a, b) => (prominence(a) === prominence(b) ? 0 : prominence(a) - prominence(b)));
  const isDraft = io.unread.length > 0;
  const moreDisks = io.stack.length - io.disks.length;
  const leftOut = [
    moreDisks > 0 && counted(moreDisks, "more disk"),
    rest?.more_hosts && counted(rest.more_hosts, "more host"),
  ].filter(Boolean);
  return (
    <div class={`tracks ${isDraft ? "draft" : picture.current.value ? "" : "stale"}`}>
      <Warnings of={[io, rest]} />
      {isDraft && <Reading />}
      {!io.disks.length && !isDraft && <Nothing>No I/O was recorded</Nothing>}
      {tracks.map((track, index) => (
        <Fragment key={JSON.stringify([track.kind, track.host, track.device])}>
          {track.draw(prominence(track) < Infinity || (!leading.value && index === 0))}
        </Fragment>
      ))}
      {above.error.value ? (
        <Failure message={above.error.value} retry={above.retry} />
      ) : (
        !rest && !isDraft && <Loading>Reading writeback, throttling, waits and pressure…</Loading>
      )}
      {leftOut.length > 0 && <p class="muted footnote">Not shown: {leftOut.join(" and ")}. Choose them with the filters.</p>}
    </div>
  );
}
