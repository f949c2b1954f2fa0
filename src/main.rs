/// With the system's allocator, `malloc` and `free` top the profile of a submission.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    firesteel::cli::main()
}
