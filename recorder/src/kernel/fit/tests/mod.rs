//! Fits the probes to stored kernels.

mod refusals;
mod stored;
mod subjects;
mod values;
