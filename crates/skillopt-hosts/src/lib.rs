//! Finds agent hosts and reads their transcripts as skillopt cases.
