//! Keeps searched files unpacked while a run uses the mirror. Unpacking is most of a search, and a model makes many.

use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Mirror, ObjectId};
use crate::Error;
use crate::pool::locked;

/// Bytes, for all of this process's mirrors. What does not fit is unpacked again for each search.
static ROOM: Semaphore = Semaphore::const_new(256 << 20);

pub(crate) struct Text {
    pub content: Vec<u8>,
    room: Option<SemaphorePermit<'static>>,
}

impl Mirror {
    /// `contents`, for blobs that are likely to be read again.
    pub async fn texts(&self, blobs: &[ObjectId]) -> Result<Vec<Arc<Text>>, Error> {
        let kept: Vec<_> = {
            let cache = locked(&self.cache);
            blobs.iter().map(|blob| cache.texts.get(blob).cloned()).collect()
        };
        let unknown = blobs.iter().zip(&kept).filter(|(_, text)| text.is_none()).map(|(blob, _)| blob.clone());
        let unknown: Vec<_> = unknown.collect();
        let contents = self.contents(&unknown).await?;
        let mut read = unknown.into_iter().zip(contents).map(|(blob, content)| self.keep(blob, content));
        Ok(kept.into_iter().filter_map(|text| text.or_else(|| read.next())).collect())
    }

    fn keep(&self, blob: ObjectId, content: Vec<u8>) -> Arc<Text> {
        let room = u32::try_from(content.len()).ok().and_then(|bytes| ROOM.try_acquire_many(bytes).ok());
        let text = Arc::new(Text { content, room });
        if text.room.is_some() {
            locked(&self.cache).make_room(1).texts.insert(blob, text.clone());
        }
        text
    }
}
