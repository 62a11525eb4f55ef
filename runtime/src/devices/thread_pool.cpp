#include "devices/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "devices/cpu_quota.hpp"

namespace halconv::runtime {

namespace {

struct ParallelJob {
    const std::function<void(int)>& task;
    int count;
    int seats;        ///< How many more workers may join.
    int workers = 0;  ///< How many are in it now.
    std::atomic<int64_t> next = 0;

    void work() {
        for (int64_t index = next++; index < count; index = next++) task(static_cast<int>(index));
    }
};

class Pool {
public:
    void run(ParallelJob& job) {
        std::unique_lock lock(mutex_);
        hire(job.seats);
        open_jobs_.push_back(&job);
        const int seats = job.seats;
        lock.unlock();
        for (int seat = 0; seat < seats; ++seat) job_opened_.notify_one();

        job.work();

        lock.lock();
        open_jobs_.remove(&job);
        worker_left_.wait(lock, [&] { return job.workers == 0; });
    }

private:
    void hire(int wanted) {
        try {
            for (; workers_ < wanted; ++workers_) std::thread([this] { serve(); }).detach();
        } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
            // The system has no more threads to give. Those that exist can do the work.
        }
    }

    [[noreturn]] void serve() {
        std::unique_lock lock(mutex_);
        while (true) {
            job_opened_.wait(lock, [&] { return !open_jobs_.empty(); });
            ParallelJob& job = *open_jobs_.front();
            if (--job.seats == 0) open_jobs_.pop_front();
            ++job.workers;
            lock.unlock();
            job.work();
            lock.lock();
            if (--job.workers == 0) worker_left_.notify_all();
        }
    }

    std::mutex mutex_;
    std::condition_variable job_opened_, worker_left_;
    std::list<ParallelJob*> open_jobs_;
    int workers_ = 0;
};

/// Never destroyed, since its workers never end. A forked child has none of them, and may have
/// inherited a locked mutex, so it starts a new pool.
Pool& pool() {
    static Pool* instance = [] {
        pthread_atfork(nullptr, nullptr, [] { instance = new Pool; });
        return new Pool;
    }();
    return *instance;
}

}  // namespace

int available_threads() {
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                          ? CPU_COUNT(&allowed)
                          : static_cast<int>(std::thread::hardware_concurrency());
    const int quota = quota_threads();
    return std::max(1, quota > 0 ? std::min(cores, quota) : cores);
}

void parallel_for(int count, int threads, const std::function<void(int)>& task) {
    ParallelJob job{task, count, std::min(count, threads) - 1};
    if (job.seats > 0) {
        pool().run(job);
    } else {
        job.work();
    }
}

}  // namespace halconv::runtime
