//! Which segments of the index are merged. All that a merge reads is in memory until it ends.

use tantivy::SegmentMeta;
use tantivy::indexer::{LogMergePolicy, MergeCandidate, MergePolicy};

/// About 50 MB of index.
const MOST_MESSAGES_IN_A_MERGE: u32 = 1_000_000;

/// tantivy's own choice, cut to a size.
#[derive(Debug)]
pub struct BoundedMerges;

impl MergePolicy for BoundedMerges {
    fn compute_merge_candidates(&self, segments: &[SegmentMeta]) -> Vec<MergeCandidate> {
        let mut usual = LogMergePolicy::default();
        // So that any two fit.
        usual.set_max_docs_before_merge(MOST_MESSAGES_IN_A_MERGE as usize / 2);
        let mut candidates = usual.compute_merge_candidates(segments);
        for MergeCandidate(ids) in &mut candidates {
            let mut messages = 0;
            ids.retain(|id| {
                let segment = segments.iter().find(|segment| segment.id() == *id);
                messages += segment.map_or(0, SegmentMeta::num_docs);
                messages <= MOST_MESSAGES_IN_A_MERGE
            });
        }
        candidates
    }
}
