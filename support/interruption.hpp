// Ctrl-C, SIGTERM and SIGHUP end a program with no child running and no temporary file left.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <mutex>

namespace halconv::support {

/// Call once, from main. Without it the rest of this file does nothing of use.
void clean_up_when_interrupted();

/// While this lock is held, the clean-up waits. Once that has begun, no thread gets it again.
std::unique_lock<std::recursive_mutex> hold_off_interruption();

/// Names something to clean up, for as long as it lives.
class Leftover {
public:
    explicit Leftover(std::filesystem::path to_remove);
    explicit Leftover(pid_t process_group);
    Leftover(const Leftover&) = delete;
    Leftover& operator=(const Leftover&) = delete;
    ~Leftover();

    const std::filesystem::path path;
    const pid_t group = 0;
};

}  // namespace halconv::support
