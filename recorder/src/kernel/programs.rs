//! Loads and attaches the programs, and knows which subjects they cover.

use std::any::Any;
use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use aya::programs::{Program, ProgramError};
use aya::{Btf, Ebpf};
use iorec_abi::records::waits::Sleep;
use iorec_schema::subject;
use zerocopy::FromBytes;

use super::error::Error;
use super::families::{Detail, Level};
use super::fit::FittedSubject;
use super::hooks::{Attachment, FRAME_NAMER, Hook, Subject};
use super::permission::{refusal, system_error, verifier_log};
use super::task_list::TaskList;
use crate::error::SystemError;

struct Loaded {
    hook: &'static Hook,
    is_attached: bool,
    /// A tracepoint's, which detaches it when it is dropped. Older kernels attach the others only once,
    /// so those stay, and look at [`iorec_abi::reach`].
    link: Option<Box<dyn Any>>,
    skipped: u64,
}

pub struct Programs {
    ebpf: Ebpf,
    subjects: Vec<FittedSubject>,
    loaded: Vec<Loaded>,
    task_list: Option<TaskList>,
    frame_namer: Option<TaskList>,
    /// The verifier has objected to a program, and so cost a subject.
    pub has_met_objection: bool,
    pub level: Level,
}

impl Programs {
    /// A subject that the kernel refuses is dropped, unless it is the block layer.
    pub fn load(
        ebpf: Ebpf,
        subjects: &[FittedSubject],
        finds_files: bool,
        is_older: bool,
    ) -> Result<Self, Error> {
        let btf = Btf::from_sys_fs().map_err(refusal("share its BTF"))?;
        let mut programs = Self {
            ebpf,
            subjects: subjects.to_vec(),
            loaded: Vec::new(),
            task_list: None,
            frame_namer: None,
            has_met_objection: false,
            level: Level::Asked,
        };
        for FittedSubject { subject, hooks } in &mut programs.subjects {
            if subject.name == subject::OWNERS && hooks.is_ok() && !finds_files {
                *hooks = Err("does not let a probe follow a bio to its file".to_owned());
            }
            if let (subject::WAITS, Ok(hooks), true) = (subject.name, hooks, is_older) {
                hooks.push(&FRAME_NAMER);
            }
        }
        programs.for_each_hook("load", |programs, hook| {
            if programs.loaded.iter().all(|loaded| loaded.hook.program != hook.program) {
                load(program(&mut programs.ebpf, hook), hook, &btf)?;
                programs.loaded.push(Loaded { hook, is_attached: false, link: None, skipped: 0 });
            }
            Ok(())
        })?;
        Ok(programs)
    }

    pub fn attach(&mut self) -> Result<(), Error> {
        self.for_each_hook("attach", |programs, hook| programs.attach_if_present(hook))?;
        // Exits only describe what the others record.
        let others = self.subjects().filter(|(name, _)| *name != subject::EXITS);
        let lacks: Option<Vec<_>> = others.map(|(_, lack)| lack).collect();
        lacks.map_or(Ok(()), |lacks| Err(Error::NothingToRecord(lacks[0].to_owned())))
    }

    /// Attaches what was waiting for a module, if that has been loaded.
    pub fn attach_late(&mut self) {
        // While the module is absent, nothing is missed.
        let _ = self.hooks_in_use().into_iter().try_for_each(|hook| self.attach_one(hook));
    }

    /// For a level with more detail. After an error, some probes of it may be attached.
    pub fn attach_to(&mut self, level: Level) -> Result<(), Error> {
        self.level = level;
        let mut hooks = self.hooks_in_use();
        hooks.sort_by_key(|hook| !hook.ends_bios());
        hooks.into_iter().try_for_each(|hook| {
            let action = format!("attach the probe for {}", hook.target);
            self.attach_if_present(hook).map_err(refusal(action))
        })
    }

    /// For a level with less detail. The probes that end bios stay, for those that are open.
    pub fn detach_to(&mut self, level: Level) {
        self.level = level;
        let kept = BTreeSet::from_iter(self.hooks_in_use().into_iter().map(|hook| hook.program));
        self.detach(|hook| !kept.contains(hook.program) && !hook.ends_bios());
    }

    pub fn detach_ends_of_bios(&mut self) {
        self.detach(Hook::ends_bios);
    }

    fn detach(&mut self, is_unwanted: impl Fn(&Hook) -> bool) {
        for loaded in self.loaded.iter_mut().rev().filter(|loaded| is_unwanted(loaded.hook)) {
            loaded.is_attached &= loaded.link.take().is_none();
        }
    }

    /// In the order in which they are attached.
    fn hooks_in_use(&self) -> Vec<&'static Hook> {
        let kept = self.subjects.iter().filter(|fitted| fitted.subject.is_kept_at(self.level));
        let hooks = kept.flat_map(|fitted| fitted.hooks.iter().flatten().copied());
        hooks.filter(|hook| self.level != Level::Lite || hook.detail == Detail::Lite).collect()
    }

    fn attach_if_present(&mut self, hook: &Hook) -> Result<(), ProgramError> {
        match self.attach_one(hook) {
            Err(error)
                if hook.attachment == Attachment::ModuleTracepoint
                    && system_error(&error)
                        .is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound) =>
            {
                Ok(())
            }
            result => result,
        }
    }

    fn attach_one(&mut self, hook: &Hook) -> Result<(), ProgramError> {
        let is_due =
            |loaded: &&mut Loaded| loaded.hook.program == hook.program && !loaded.is_attached;
        let Some(loaded) = self.loaded.iter_mut().find(is_due) else { return Ok(()) };
        match program(&mut self.ebpf, hook) {
            Program::BtfTracePoint(program) => {
                let link = program.attach().and_then(|link| program.take_link(link));
                link.map(|link| loaded.link = Some(Box::new(link)))
            }
            Program::RawTracePoint(program) => {
                let link = program.attach(hook.target).and_then(|link| program.take_link(link));
                link.map(|link| loaded.link = Some(Box::new(link)))
            }
            Program::FEntry(program) => program.attach().map(drop),
            Program::FExit(program) => program.attach().map(drop),
            Program::Iter(program) if hook.program == FRAME_NAMER.program => {
                TaskList::attach(program).map(|list| self.frame_namer = Some(list))
            }
            Program::Iter(program) => {
                TaskList::attach(program).map(|list| self.task_list = Some(list))
            }
            _ => Err(ProgramError::UnexpectedProgramType),
        }?;
        loaded.is_attached = true;
        Ok(())
    }

    /// Takes each subject through a step, and unloads what only the failed ones needed.
    fn for_each_hook(
        &mut self,
        action: &str,
        mut step: impl FnMut(&mut Self, &'static Hook) -> Result<(), ProgramError>,
    ) -> Result<(), Error> {
        for index in 0..self.subjects.len() {
            let FittedSubject { subject, hooks } = self.subjects[index].clone();
            let mut hooks = hooks.into_iter().flatten();
            if let Some((hook, error)) =
                hooks.find_map(|hook| Some((hook, step(self, hook).err()?)))
            {
                self.has_met_objection |= !verifier_log(&error.to_string()).is_empty();
                self.subjects[index].hooks = Err(explain(subject, hook, action, error)?);
            }
        }
        self.drop_tag_without_qos();
        let needed = self.subjects.iter().flat_map(|fitted| fitted.hooks.iter().flatten());
        let needed: BTreeSet<_> = needed.map(|hook| hook.program).collect();
        for unneeded in self.loaded.extract_if(.., |loaded| !needed.contains(loaded.hook.program)) {
            let unloaded = match program(&mut self.ebpf, unneeded.hook) {
                Program::BtfTracePoint(program) => program.unload(),
                Program::RawTracePoint(program) => program.unload(),
                Program::FEntry(program) => program.unload(),
                Program::FExit(program) => program.unload(),
                Program::Iter(program) => program.unload(),
                _ => Err(ProgramError::UnexpectedProgramType),
            };
            unloaded.map_err(refusal("unload a probe"))?;
        }
        Ok(())
    }

    /// Without its tracepoint, a wait for a tag is known by not being one for QoS.
    fn drop_tag_without_qos(&mut self) {
        let lack = self
            .subjects()
            .find_map(|(name, lack)| lack.filter(|_| name == subject::QOS).map(str::to_owned));
        if let Some(lack) = lack
            && let Some(tag) =
                self.subjects.iter_mut().find(|fitted| fitted.subject.name == subject::TAG)
            && tag.hooks.as_ref().is_ok_and(|hooks| hooks[0].attachment == Attachment::Entry)
        {
            tag.hooks = Err(lack);
        }
    }

    /// Each subject that was asked for and that the level keeps, with what keeps it from being recorded.
    pub fn subjects(&self) -> impl Iterator<Item = (&'static str, Option<&str>)> {
        self.subjects
            .iter()
            .filter(|fitted| fitted.subject.is_kept_at(self.level))
            .map(|fitted| (fitted.subject.name, fitted.hooks.as_ref().err().map(String::as_str)))
    }

    /// The threads that have been asleep for long. It also has the probes time those that they have
    /// not seen fall asleep.
    pub fn list_sleepers(&self) -> io::Result<Vec<Sleep>> {
        let bytes = self.task_list.as_ref().map_or(Ok(Vec::new()), TaskList::read)?;
        let records = bytes.chunks_exact(size_of::<Sleep>());
        Ok(records.filter_map(|bytes| Sleep::read_from_bytes(bytes).ok()).collect())
    }

    /// Has the kernel spell the frame that is in the tables, and end that with a NUL.
    pub fn name_frame(&self, name: &mut [u8]) {
        let length = self.frame_namer.as_ref().and_then(|namer| namer.read_start(name).ok());
        // A frame that could not be named stays in its stack, as an unknown one.
        let line = name[..length.unwrap_or(0)].iter().position(|&byte| byte == b'\n');
        name[line.unwrap_or(0)..].fill(0);
    }

    /// The target of each program in use.
    pub fn attached(&self) -> impl Iterator<Item = &'static str> {
        self.hooks_in_use().into_iter().map(|hook| hook.target)
    }

    /// The targets that would have been first choice, and that nothing is attached to.
    pub fn missing(&self) -> BTreeSet<&'static str> {
        let kept = self.subjects.iter().filter(|fitted| fitted.subject.is_kept_at(self.level));
        let first_choices = kept.flat_map(|fitted| {
            let is_lacking = fitted.hooks.is_err() || fitted.subject.name == subject::TAG;
            fitted.subject.needs.iter().filter(move |_| is_lacking).map(|choices| choices[0].target)
        });
        first_choices.filter(|&target| self.attached().all(|used| used != target)).collect()
    }

    /// The runs of each probe that the kernel has skipped since the last call.
    ///
    /// It skips a probe that would interrupt itself, and counts that (`__bpf_trace_run`):
    /// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/bpf_trace.c#L2286>
    pub fn take_skipped(&mut self) -> Result<Vec<(&'static Hook, u64)>, Error> {
        let mut skipped = Vec::new();
        for loaded in &mut self.loaded {
            let descriptor = program(&mut self.ebpf, loaded.hook).fd().map_err(io::Error::other);
            let total = descriptor.and_then(|descriptor| recursion_misses(descriptor.as_fd()));
            let total = total.map_err(SystemError::trying_to("count skipped probe runs"))?;
            if total > loaded.skipped {
                skipped.push((loaded.hook, total - loaded.skipped));
                loaded.skipped = total;
            }
        }
        Ok(skipped)
    }
}

fn program<'a>(ebpf: &'a mut Ebpf, hook: &Hook) -> &'a mut Program {
    ebpf.program_mut(hook.program).expect("the probe object has a program for each hook")
}

fn load(program: &mut Program, hook: &Hook, btf: &Btf) -> Result<(), ProgramError> {
    match program {
        Program::BtfTracePoint(program) => program.load(hook.target, btf),
        Program::RawTracePoint(program) => program.load(),
        Program::FEntry(program) => program.load(hook.target, btf),
        Program::FExit(program) => program.load(hook.target, btf),
        Program::Iter(program) => program.load("task", btf),
        _ => Err(ProgramError::UnexpectedProgramType),
    }
}

/// What the kernel did, to follow "this kernel", if the run can go on without the subject.
fn explain(
    subject: &Subject,
    hook: &Hook,
    action: &str,
    error: ProgramError,
) -> Result<String, Error> {
    if subject.name == subject::BLOCK {
        return Err(refusal(format!("{action} the probe for {}", hook.target))(error));
    }
    let kind = match hook.attachment {
        Attachment::Entry | Attachment::Exit => "fentry",
        Attachment::TaskList => "iterator",
        _ => "tracepoint",
    };
    let text = error.to_string();
    let cause = verifier_log(&text)
        .last()
        .map(|line| line.trim().to_owned())
        .or(system_error(&error).map(io::Error::to_string));
    Ok(format!(
        "refuses to {action} the {kind} probe for {}: {}",
        hook.target,
        cause.unwrap_or(text.clone())
    ))
}

/// aya has no accessor for this field.
fn recursion_misses(program: BorrowedFd<'_>) -> io::Result<u64> {
    use aya_obj::generated::{bpf_attr, bpf_cmd, bpf_prog_info};

    // SAFETY: both structs are plain integers, for which zero is valid. The kernel writes at most
    // `info_len` bytes to `info`, which outlives the call.
    unsafe {
        let mut info: bpf_prog_info = std::mem::zeroed();
        let mut attributes: bpf_attr = std::mem::zeroed();
        attributes.info.bpf_fd = program.as_raw_fd() as u32;
        attributes.info.info_len = size_of_val(&info) as u32;
        attributes.info.info = &raw mut info as u64;
        let command = bpf_cmd::BPF_OBJ_GET_INFO_BY_FD as libc::c_int;
        match libc::syscall(libc::SYS_bpf, command, &raw mut attributes, size_of_val(&attributes)) {
            0 => Ok(info.recursion_misses),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
