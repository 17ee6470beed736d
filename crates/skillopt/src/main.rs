//! Makes an agent's SKILL.md files better from everyday use, and proves each edit.
fn main() {}
