//! Reads a list from the service, page by page.

use crate::client::Error;

const LARGEST_PAGE: usize = 1000;

/// Some items, and the token that leads to those after them. It is empty at the list's end.
pub type Page<T> = (Vec<T>, String);

/// Stops at `limit` items. `read_page` is given a page's token and size.
pub async fn read<T>(
    limit: usize,
    read_page: impl AsyncFn(String, i32) -> Result<Page<T>, Error>,
) -> Result<Page<T>, Error> {
    let (mut items, mut token) = (Vec::new(), String::new());
    loop {
        let size = (limit - items.len()).min(LARGEST_PAGE);
        let (more, next_token) = read_page(token, size as i32).await?;
        items.extend(more);
        if next_token.is_empty() || items.len() >= limit {
            return Ok((items, next_token));
        }
        token = next_token;
    }
}

pub async fn read_all<T>(
    read_page: impl AsyncFn(String, i32) -> Result<Page<T>, Error>,
) -> Result<Vec<T>, Error> {
    Ok(read(usize::MAX, read_page).await?.0)
}
