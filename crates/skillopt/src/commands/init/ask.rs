//! Questions on the terminal. Without one, nothing is asked.

use std::io::{self, IsTerminal, Write};

use skillopt_store::text::{fold, one_line};

use crate::progress;

pub struct Asker {
    has_person: bool,
}

impl Asker {
    pub fn new(may_ask: bool) -> Self {
        Self { has_person: may_ask && io::stdin().is_terminal() && io::stderr().is_terminal() }
    }

    pub fn has_person(&self) -> bool {
        self.has_person
    }

    /// Yes or no, or `None` if nobody is there. Enter gives `usual`, and the end of input a no.
    pub async fn confirm(&self, question: &str, usual: bool) -> Option<bool> {
        if !self.has_person {
            return None;
        }
        let prompt = format!("{} [{}]", one_line(question), if usual { "Y/n" } else { "y/N" });
        loop {
            match read(&prompt).await.as_deref() {
                Some("") => return Some(usual),
                Some("y" | "yes") => return Some(true),
                Some("n" | "no") | None => return Some(false),
                Some(_) => {}
            }
        }
    }

    /// The index of one of `options`, or `None` if nobody is there. Enter gives the first.
    pub async fn choose(&self, question: &str, options: &[String]) -> Option<usize> {
        if !self.has_person {
            return None;
        }
        let numbered =
            options.iter().zip(1..).map(|(text, at)| format!("  {at}. {}\n", one_line(text)));
        let prompt = format!("{}{question} [1]", numbered.collect::<String>());
        loop {
            let answer = read(&prompt).await.filter(|answer| !answer.is_empty());
            match answer.map_or(Ok(1), |answer| answer.parse()) {
                Ok(number) if (1..=options.len()).contains(&number) => return Some(number - 1),
                _ => {}
            }
        }
    }
}

/// Waits on a thread of its own, so that Ctrl-C still ends the program.
async fn read(prompt: &str) -> Option<String> {
    progress::clear();
    let _ = write!(io::stderr(), "\n{prompt} ");
    let (sender, answer) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(io::stdin().lines().next()));
    Some(fold(answer.await.ok()??.ok()?.trim()))
}
