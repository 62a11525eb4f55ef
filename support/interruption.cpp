#include "interruption.hpp"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <set>
#include <thread>

namespace halconv::support {

namespace {

struct State {
    std::recursive_mutex mutex;
    std::set<const Leftover*> leftovers;
};

State& state() {
    static auto* const instance = new State;  // The clean-up may still run as main returns.
    return *instance;
}

// A signal handler may do almost nothing, so it wakes a thread.
sem_t signalled;
std::atomic<int> signal_number = 0;

void on_signal(int number) {
    signal_number = number;
    sem_post(&signalled);
}

/// Gives whether any child was still there.
bool signal_children(int number) {
    bool any = false;
    for (const Leftover* each : state().leftovers)
        any |= each->group != 0 && kill(-each->group, number) == 0;
    return any;
}

void clean_up() {
    while (sem_wait(&signalled) != 0) continue;
    state().mutex.lock();
    // A compiler that is asked politely removes its own temporary files.
    signal_children(SIGTERM);
    for (int tries = 0; tries < 30 && signal_children(0); ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    signal_children(SIGKILL);
    for (const Leftover* each : state().leftovers) {
        std::error_code ignored;
        if (!each->path.empty()) std::filesystem::remove_all(each->path, ignored);
    }
    static_cast<void>(std::signal(signal_number, SIG_DFL));
    static_cast<void>(std::raise(signal_number));
}

}  // namespace

void clean_up_when_interrupted() {
    sem_init(&signalled, 0, 0);
    std::thread(clean_up).detach();
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        // One that was ignored, as under nohup, stays so.
        if (std::signal(number, on_signal) == SIG_IGN)
            static_cast<void>(std::signal(number, SIG_IGN));
    }
}

std::unique_lock<std::recursive_mutex> hold_off_interruption() {
    return std::unique_lock(state().mutex);
}

Leftover::Leftover(std::filesystem::path to_remove) : path(std::move(to_remove)) {
    const auto lock = hold_off_interruption();
    state().leftovers.insert(this);
}

Leftover::Leftover(pid_t process_group) : group(process_group) {
    const auto lock = hold_off_interruption();
    state().leftovers.insert(this);
}

Leftover::~Leftover() {
    const auto lock = hold_off_interruption();
    state().leftovers.erase(this);
}

}  // namespace halconv::support
