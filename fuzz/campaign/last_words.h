#pragma once

#include "ir/function_ref.h"

namespace loopsmith {

// While one lives, a fault in its thread runs `words` before it kills the process. The engine runs in the campaign's
// own process, and the case that kills it must not be lost.
class LastWords {
public:
    explicit LastWords(FunctionRef<void()> words);
    LastWords(const LastWords&) = delete;
    LastWords& operator=(const LastWords&) = delete;
    ~LastWords();

private:
    FunctionRef<void()> words_;
};

}  // namespace loopsmith
