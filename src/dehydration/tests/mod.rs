mod phases;
mod restraint;
