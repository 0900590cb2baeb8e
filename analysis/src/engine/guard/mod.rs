//! Keeps a query from ending the program that runs it.
//!
//! DataFusion recurses as deeply as a query nests, and panics on some input. So each statement
//! runs on threads of its own, whose stacks fit it, and one that no stack should fit is refused.

pub mod growing_functions;
pub mod joins;
pub mod limits;
pub mod plan;
pub mod read_only;
pub mod syntax;
#[cfg(test)]
mod tests;
pub mod threads;
