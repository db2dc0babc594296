#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "oracles/protocol.h"

// The worker protocol's messages, one line of JSON each, without the newline. docs/workers.md is the reference.
namespace loopsmith {

inline constexpr int protocol_version = 1;

// A message is malformed. The text says where and how.
class ProtocolError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// The line that a worker prints when it starts.
std::string encode_greeting(const TargetInfo& info);
TargetInfo decode_greeting(std::string_view line);

std::string encode_request(const Request& request);
Request decode_request(std::string_view line);

std::string encode_reply(const Reply& reply);
// Checks the reply against its request: the steps that it refuses, its results' number, types and shapes.
// Throws UserError if the worker says that its set-up is broken, and LimitReached if a kernel nests too deeply.
Reply decode_reply(std::string_view line, const Request& request);

// In place of a greeting or a reply: the worker's set-up is broken.
std::string encode_failure(std::string_view cause);

}  // namespace loopsmith
