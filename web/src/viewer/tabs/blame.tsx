import { blameMatrices } from "../../draw/blame";
import { Drawn } from "../parts/drawn";
import { Answered, Nothing, Panel } from "../parts/states";
import type { Waits } from "../state/answers";
import { blame } from "../state/queries";
import { axis, hasSeveralHosts } from "../state/recording";

function Matrices({ rows, sql, since_us, until_us }: Waits) {
  if (!rows.length) return <Nothing>No wait at a disk was recorded</Nothing>;
  return (
    <Panel
      kind="blame"
      title="Who waited for whom"
      about={`at each disk, ${axis().clock.period({ since_us, until_us })}`}
      sql={sql}
    >
      <Drawn make={() => blameMatrices(rows, hasSeveralHosts())} from={[rows]} />
    </Panel>
  );
}

export const Blame = () => (
  <Answered query={blame} doing="Sharing out the waits…">
    {(answer) => <Matrices {...answer} />}
  </Answered>
);
