#pragma once

#include <barrier>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace loopsmith {

// Runs one task on several threads at once. Each seat keeps its thread, and the first is the caller's.
class Jury {
public:
    explicit Jury(std::size_t seats) : meeting_(static_cast<std::ptrdiff_t>(seats)), errors_(seats) {
        for (std::size_t seat = 1; seat < seats; ++seat) {
            threads_.emplace_back([this, seat] {
                for (meeting_.arrive_and_wait(); task_; meeting_.arrive_and_wait()) sit(seat);
            });
        }
    }

    Jury(const Jury&) = delete;
    Jury& operator=(const Jury&) = delete;

    ~Jury() {
        task_ = nullptr;
        meeting_.arrive_and_wait();
    }

    // Returns when all are done, and throws what the first seat to fail threw.
    void run(std::function<void(std::size_t seat)> task) {
        task_ = std::move(task);
        meeting_.arrive_and_wait();
        sit(0);
        for (const std::exception_ptr& error : errors_) {
            if (error) std::rethrow_exception(error);
        }
    }

private:
    void sit(std::size_t seat) {
        try {
            errors_[seat] = nullptr;
            task_(seat);
        } catch (...) {
            errors_[seat] = std::current_exception();
        }
        meeting_.arrive_and_wait();
    }

    std::barrier<> meeting_;
    std::function<void(std::size_t)> task_;
    std::vector<std::exception_ptr> errors_;
    std::vector<std::jthread> threads_;
};

}  // namespace loopsmith
