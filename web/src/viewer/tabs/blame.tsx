import { blameMatrices } from "../../draw/blame";
import { Drawn } from "../parts/drawn";
import { Answered, Nothing, Panel } from "../parts/states";
import { blame } from "../state/queries";
import { hasSeveralHosts } from "../state/recording";

export const Blame = () => (
  <Answered query={blame} doing="Sharing out the waits…">
    {({ rows, sql }) => rows.length
      ? <Panel title="Who waited for whom" about="at each disk" sql={sql}><Drawn make={() => blameMatrices(rows, hasSeveralHosts())} from={[rows]} /></Panel>
      : <Nothing>No wait at a disk was recorded</Nothing>}
  </Answered>
);
