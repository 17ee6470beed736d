//! Test support for skillopt: a scripted model server on loopback.
