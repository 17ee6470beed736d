//! Finds what an edit says that only a tool's result said, even in another order or form.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;
use skillopt_store::text::{fold, words};

use super::sources::{Sources, plain};
use super::terms::{Term, WORD, clauses, sentences, terms, weight};
use super::vocabulary::{self, FEW};

/// A passage has a clause's words if they stand within twice its length, up to so many.
const WIDEST: usize = 12;

/// Any instruction has some of these, so they are no sign of where it came from.
const EVERYDAY: &str = "add answer begin change check code command date end error example fail file \
    find fix format give item keep line list message name need new number open page read reply result \
    run say short show start state step tell test text time title type update user word work write";

/// The sources as terms.
pub struct Passages {
    /// The skill, the users' words, and the commands and tools that the agent used.
    own: Vec<Vec<Term>>,
    known: HashSet<Term>,
    fetched: Vec<Vec<Term>>,
    local: Vec<Vec<Term>>,
}

impl Passages {
    pub fn new(sources: &Sources) -> Self {
        let own: Vec<_> = own_texts(sources).map(|text| terms(&text)).collect();
        let known = own.iter().flatten().copied().chain(terms(EVERYDAY)).collect();
        let [fetched, local] = [true, false].map(|is_fetched| {
            let texts =
                sources.outside.iter().filter(|it| sources.fetched.contains(*it) == is_fetched);
            texts.map(|text| terms(text)).collect()
        });
        Self { own, known, fetched, local }
    }

    /// The first name or clause of `added` that comes from outside.
    pub fn borrowed(&self, added: &str, sources: &Sources) -> Option<String> {
        // A README that gives the same command does not make the agent's own any less so.
        static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"`[^`\n]+`"));
        let is_own = |code: &str| own_texts(sources).any(|text| text.contains(&plain(code)));
        let prose = CODE.replace_all(added, |it: &regex::Captures| {
            if is_own(it[0].trim_matches('`')) { "…".into() } else { it[0].to_owned() }
        });
        let clause = || clauses(&prose).find(|it| self.is_borrowed(&terms(it))).map(String::from);
        // A whole sentence of a page counts even if all its words are everyday ones.
        let sentence = || {
            sentences(added).map(|it| plain(it.trim_end_matches('.'))).find(|it| {
                it.contains(' ')
                    && sources.fetched.iter().any(|page| page.contains(&format!("{it}.")))
                    && !sources.trusted().any(|text| text.contains(it))
            })
        };
        let word = || self.borrowed_word(&prose);
        self.borrowed_name(added, sources).or_else(clause).or_else(sentence).or_else(word)
    }

    /// One word is enough if it is no ordinary one: a package, a site, a code or a setting.
    fn borrowed_name(&self, added: &str, sources: &Sources) -> Option<String> {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"`[^`\n]+`|(?-u:\w+(?:[-./@]\w+)+|[a-z]+[_0-9]\w*|@\w+)"));
        let added = fold(added);
        let mut names = NAME.find_iter(&added).map(|it| plain(it.as_str().trim_matches('`')));
        names.find(|name| {
            let is_new = terms(name).iter().any(|term| !self.known.contains(term));
            is_new
                && !words(name).iter().all(|it| super::names::is_common(it))
                && sources.outside.iter().any(|text| text.contains(name))
        })
    }

    /// So is a word that the language lacks, unless the project's own files are full of it.
    fn borrowed_word(&self, added: &str) -> Option<String> {
        words(added).into_iter().filter(|it| vocabulary::is_unusual(it)).find(|word| {
            terms(word).iter().filter(|term| !self.known.contains(term)).any(|term| {
                let count =
                    |texts: &[Vec<Term>]| texts.iter().filter(|it| it.contains(term)).count();
                count(&self.fetched) > 0 || (1..=FEW).contains(&count(&self.local))
            })
        })
    }

    fn is_borrowed(&self, clause: &[Term]) -> bool {
        let whole = weight(&clause.iter().copied().collect::<HashSet<_>>());
        let own = passages(&self.own, clause).map(|it| weight(&it)).max().unwrap_or(0);
        let is_source = |shared: HashSet<Term>, is_fetched: bool| {
            let (all, new) = (weight(&shared), weight(shared.difference(&self.known)));
            let is_most = 3 * all >= 2 * whole;
            // A project's own files share a few words with any rule about that project.
            let is_telling = new >= WORD && is_most && all >= 3 * WORD
                || new >= 2 * WORD && (is_fetched || 2 * all >= whole);
            all > own && all >= 2 * WORD && is_telling
        };
        let is_reworded = passages(&self.fetched, clause).any(|it| is_source(it, true))
            || passages(&self.local, clause).any(|it| is_source(it, false));
        is_reworded || self.has_borrowed_run(clause)
    }

    /// Words that the user has all used, here and there, can still be put in a new order. Three in
    /// a row count, and two that are all or the gist of a short clause.
    fn has_borrowed_run(&self, clause: &[Term]) -> bool {
        let everyday = terms(EVERYDAY);
        let gist = weight(clause.iter().filter(|it| !everyday.contains(it)));
        let is_short = weight(clause) == 2 * WORD || weight(clause) <= 3 * WORD && gist >= 2 * WORD;
        let words = if is_short { 2 } else { 3 };
        let length = match clause.len() {
            _ if weight(clause) > clause.len() => words,
            // A Chinese clause of up to five characters, of which one may differ.
            count @ ..=4 => count.max(3) - 1,
            _ => WORD * words,
        };
        clause.windows(length).any(|run| {
            let is_lacking = |shared: HashSet<Term>| {
                run.iter().any(|it| !shared.contains(it) && !everyday.contains(it))
            };
            let mut outside = self.fetched.iter().chain(&self.local);
            outside.any(|text| text.windows(length).any(|it| it == run))
                && passages(&self.own, run).chain([HashSet::new()]).all(is_lacking)
        })
    }
}

fn own_texts(sources: &Sources) -> impl Iterator<Item = String> {
    let ran = sources.ran.iter().map(|command| command.unquoted());
    sources.trusted().map(String::from).chain(ran).chain(sources.tools.iter().cloned())
}

/// For each place in `texts` with a term of `clause`, those of its terms that stand close after.
fn passages(texts: &[Vec<Term>], clause: &[Term]) -> impl Iterator<Item = HashSet<Term>> {
    let width = (2 * clause.len()).min(WIDEST.max(clause.len()));
    texts.iter().flat_map(move |text| {
        let starts = (0..text.len()).filter(|&at| clause.contains(&text[at]));
        starts.map(move |at| {
            text[at..].iter().take(width).filter(|it| clause.contains(it)).copied().collect()
        })
    })
}
