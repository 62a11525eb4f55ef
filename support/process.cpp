#include "process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "interruption.hpp"

namespace halconv::support {

namespace {

void check(bool ok, const char* call) {
    if (!ok) throw std::system_error(errno, std::generic_category(), call);
}

/// A file in memory, so that the child can read at its own pace.
int memory_file(const std::string& contents) {
    const int file = memfd_create("input", MFD_CLOEXEC);
    check(file >= 0, "memfd_create");
    check(
        pwrite(file, contents.data(), contents.size(), 0) == static_cast<ssize_t>(contents.size()),
        "pwrite");
    return file;
}

[[noreturn]] void become(char* const* arguments, const std::array<int, 3>& streams,
                         const std::string& complaint) {
    setpgid(0, 0);  // So that one signal reaches whatever it starts, too.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int stream = 0; stream < 3; ++stream) dup2(streams[stream], stream);
    execvp(arguments[0], arguments);
    [[maybe_unused]] const ssize_t written = write(2, complaint.data(), complaint.size());
    _exit(127);
}

/// Reads both pipes to their ends. False if they fell silent first.
bool drain(std::array<pollfd, 2> pipes, std::chrono::milliseconds patience,
           const Listener& listener, Outcome& outcome) {
    size_t heard = 0;
    std::array<char, 1 << 16> block{};
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        const int ready = poll(pipes.data(), pipes.size(), static_cast<int>(patience.count()));
        if (ready == 0) return false;
        if (ready < 0) continue;
        for (pollfd& pipe : pipes) {
            if (pipe.revents == 0) continue;
            const ssize_t size = read(pipe.fd, block.data(), block.size());
            if (size > 0) {
                (&pipe == pipes.data() ? outcome.output : outcome.errors)
                    .append(block.data(), size);
            } else {
                pipe.fd = -1;
            }
        }
        for (size_t end = 0;
             listener && (end = outcome.output.find('\n', heard)) != std::string::npos;
             heard = end + 1) {
            patience = listener(outcome.output.substr(heard, end - heard));
        }
    }
    return true;
}

}  // namespace

std::string Outcome::complaint() const {
    std::string said = errors.substr(0, errors.find_last_not_of(" \n") + 1);
    if (signal == 0) return said.empty() ? "it exited with " + std::to_string(exit_code) : said;
    const std::string end = timed_out ? "it did not finish in time"
                                      : std::string("it crashed: ") +
                                            strsignal(signal);  // NOLINT(concurrency-mt-unsafe)
    return said.empty() ? end : end + ", after: " + said;
}

Outcome run_process(const std::vector<std::string>& command, const std::string& input,
                    std::chrono::milliseconds patience, const Listener& listener) {
    std::vector<std::string> words = command;
    std::vector<char*> arguments;
    arguments.reserve(words.size() + 1);
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    const std::string complaint = "cannot run " + command.at(0) + "\n";

    const int in = memory_file(input);
    std::array<int, 2> out{}, err{};
    check(pipe2(out.data(), O_CLOEXEC) == 0 && pipe2(err.data(), O_CLOEXEC) == 0, "pipe2");
    auto uninterrupted = hold_off_interruption();
    const pid_t child = fork();
    check(child >= 0, "fork");
    if (child == 0) become(arguments.data(), {in, out[1], err[1]}, complaint);
    setpgid(child, child);
    const Leftover running(child);
    uninterrupted.unlock();
    for (const int file : {in, out[1], err[1]}) close(file);

    Outcome outcome;
    outcome.timed_out =
        !drain({pollfd{out[0], POLLIN, 0}, pollfd{err[0], POLLIN, 0}}, patience, listener, outcome);
    if (outcome.timed_out) kill(-child, SIGKILL);
    close(out[0]);
    close(err[0]);
    int status = 0;
    while (waitpid(child, &status, 0) < 0) check(errno == EINTR, "waitpid");
    outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    return outcome;
}

}  // namespace halconv::support
