//! What a process's title or a thread's name says that it is for.

/// The words of a title that name a role, beyond those that name the program.
const ROLE_WORDS: usize = 2;

/// A title without what changes from one process or moment to the next, such as a client's address.
pub fn role_in(title: &str) -> &str {
    let words = || title.split_inclusive(' ');
    let programs = words().take_while(|word| word.trim_end().ends_with(':')).count();
    let is_plain = |word: &&str| word.trim_end().chars().all(|it| it.is_lowercase() || it == '_');
    let more = words().skip(programs + 1).take(ROLE_WORDS - 1).take_while(is_plain).count();
    title[..words().take(programs + 1 + more).map(str::len).sum()].trim_end()
}

/// A thread's name without its number in a pool.
pub fn pool_of(comm: &str) -> String {
    comm.replace(|it: char| it.is_ascii_digit(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_leaves_out_what_varies() {
        for (title, role) in [
            ("postgres: checkpointer ", "postgres: checkpointer"),
            ("postgres: 15/main: background writer", "postgres: 15/main: background writer"),
            ("postgres: alice shop 10.0.0.7(5012) COMMIT", "postgres: alice shop"),
            ("postgres: autovacuum worker shop", "postgres: autovacuum worker"),
            ("nginx: worker process is shutting down", "nginx: worker process"),
            ("redis-rdb-bgsave *:6379", "redis-rdb-bgsave"),
            ("", ""),
        ] {
            assert_eq!(role_in(title), role);
        }
    }
}
