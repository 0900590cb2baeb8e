//! Recorders and collectors of different releases meet: over the network, and in one folder.

mod adoption;
mod collector;
mod recordings;
mod wire;
