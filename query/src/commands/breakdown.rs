//! `ioquery breakdown`.

use iorec_analysis::analyses::breakdown;
use iorec_analysis::text::for_terminal;

use super::run::{MEASURED_IO, Run, UNMEASURED};
use crate::cli::Scope;
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, scope: &Scope) -> Result<(), Error> {
    let mut run = Run::start(program, scope)?;
    let query = breakdown::query(&run.engine, &run.selection)?;
    if !run.is_for_people() {
        return run.print(&query).await;
    }
    let Some(table) = run.table_unless_empty(&query, MEASURED_IO).await? else { return Ok(()) };
    let has_host = run.has_several_hosts;
    let devices = run.engine.recording.devices();
    for (index, (key, mut stages)) in
        table.sections(1 + usize::from(has_host)).into_iter().enumerate()
    {
        let described = devices.iter().filter(|(segment, device)| {
            key.last() == Some(&device.device) && (!has_host || key[0] == segment.host())
        });
        let aliases = described
            .filter_map(|(_, device)| device.mapper_name.as_deref().or(device.model.as_deref()));
        let aliases: String = aliases.map(|alias| format!(" ({})", for_terminal(alias))).collect();
        let verdict = stages.remove("verdict").swap_remove(0);
        let [in_flight, partial] = UNMEASURED.map(|name| stages.remove(name).swap_remove(0));
        let left_out = (in_flight != "0" || partial != "0").then(|| {
            format!(
                "Left out: {in_flight} still in flight at the end, {partial} with events missing."
            )
        });
        run.output.line(&format!(
            "{}{}{aliases}",
            if index == 0 { "" } else { "\n" },
            key.join(" ")
        ))?;
        run.output.lines(
            stages
                .take_lines(true)
                .into_iter()
                .chain([verdict])
                .chain(left_out)
                .map(|line| format!("  {line}")),
        )?;
    }
    Ok(())
}
