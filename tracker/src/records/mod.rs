//! What each record does to the tracker. Every file here adds methods to it: `fast_path` tries a
//! record first, and `slow_path` hands what is left to the file of its subject.

mod actions;
mod activity;
mod alarms;
mod bios;
mod calls;
mod chains;
mod dirty_pauses;
mod ended;
mod fast_path;
mod journal;
mod links;
mod overdue;
mod owners;
mod passes;
mod requests;
mod sleeps;
mod slow_path;
mod waits;
