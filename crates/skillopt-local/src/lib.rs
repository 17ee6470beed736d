//! Internal to skillopt: a small language model that runs in the process.
