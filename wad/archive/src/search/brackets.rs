//! Groups a query's pieces by their brackets.

/// Each level is a level of recursion, here and in the index.
const MAX_DEPTH: usize = 8;

pub enum Term<'a> {
    Piece(&'a str),
    Within { terms: Vec<Term<'a>>, negated: bool },
}

/// Brackets that do not pair up, as in `:(`, are text.
pub fn nest(pieces: Vec<&str>) -> Vec<Term<'_>> {
    paired(&pieces).unwrap_or_else(|| pieces.into_iter().map(Term::Piece).collect())
}

fn paired<'a>(pieces: &[&'a str]) -> Option<Vec<Term<'a>>> {
    let mut terms = Vec::new();
    // For each open bracket, the terms before it and whether it has a `-`.
    let mut open = Vec::new();
    for mut piece in pieces.iter().copied() {
        while let Some(rest) = piece.strip_prefix('(').or_else(|| piece.strip_prefix("-(")) {
            open.push((std::mem::take(&mut terms), piece.starts_with('-')));
            piece = rest;
        }
        if open.len() > MAX_DEPTH {
            return None;
        }
        let unpaired = piece.matches(')').count().saturating_sub(piece.matches('(').count());
        let closing =
            (piece.len() - piece.trim_end_matches(')').len()).min(unpaired).min(open.len());
        let inside = &piece[..piece.len() - closing];
        if !inside.is_empty() {
            terms.push(Term::Piece(inside));
        }
        for _ in 0..closing {
            let (before, negated) = open.pop()?;
            let within = std::mem::replace(&mut terms, before);
            if within.is_empty() {
                return None;
            }
            terms.push(Term::Within { terms: within, negated });
        }
    }
    open.is_empty().then_some(terms)
}
