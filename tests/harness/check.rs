//! A check: a script, the kernels to run it on, and what must then be true.

use crate::kernel::Kernel;
use crate::scenario::Scenario;

/// Makes a check that is named after its function, of the scenario `SCRIPT.sh`.
#[macro_export]
macro_rules! check {
    ($function:ident, $script:literal) => {{
        let path = concat!(module_path!(), "::", stringify!($function));
        let (_crate, name) = path.split_once("::").unwrap();
        $crate::Check::new(name, $script, $function)
    }};
}

/// A second staging, which begins with commands that came of the first.
pub(crate) struct Sequel {
    pub commands: Box<dyn Fn(&Scenario) -> String + Send + Sync>,
    pub compare: fn(&Scenario, &Scenario),
}

/// It is one test on each of its kernels.
pub struct Check {
    pub(crate) name: &'static str,
    script: &'static str,
    pub(crate) verify: Box<dyn Fn(&Scenario) + Send + Sync>,
    pub(crate) sequel: Option<Sequel>,
    pub(crate) always_on: &'static [Kernel],
    pub(crate) in_turn_on: &'static [Kernel],
    pub(crate) qemu_options: &'static [&'static str],
    pub(crate) can_show: fn(Kernel) -> bool,
}

impl Check {
    /// The script is in tests/scenarios or samples/incidents. `verify` panics if something is wrong.
    pub fn new(
        name: &'static str,
        script: &'static str,
        verify: impl Fn(&Scenario) + Send + Sync + 'static,
    ) -> Self {
        let verify = Box::new(verify);
        Self {
            name,
            script,
            verify,
            sequel: None,
            always_on: &[],
            in_turn_on: &[],
            qemu_options: &[],
            can_show: |_| true,
        }
    }

    /// Every run has it on these kernels.
    pub fn on(self, kernels: &'static [Kernel]) -> Self {
        Self { always_on: kernels, ..self }
    }

    /// On these kernels it takes turns with others, if there are too many for one run.
    pub fn in_turn_on(self, kernels: &'static [Kernel]) -> Self {
        Self { in_turn_on: kernels, ..self }
    }

    /// Where `IOREC_KERNELS` asks for another kernel, it is shown as ignored.
    pub fn only_where(self, can_show: fn(Kernel) -> bool) -> Self {
        Self { can_show, ..self }
    }

    /// Its guests need more devices, and so cannot start from the snapshot.
    pub fn with_hardware(self, qemu_options: &'static [&'static str]) -> Self {
        Self { qemu_options, ..self }
    }

    /// Stages it a second time, with a script in `advice.sh`, and compares the two.
    pub fn and_again(
        self,
        commands: impl Fn(&Scenario) -> String + Send + Sync + 'static,
        compare: fn(&Scenario, &Scenario),
    ) -> Self {
        Self { sequel: Some(Sequel { commands: Box::new(commands), compare }), ..self }
    }

    pub fn script(&self) -> &'static str {
        self.script
    }
}
