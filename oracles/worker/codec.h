#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "oracles/protocol.h"

// The worker protocol's messages, one line of JSON each, without the newline. docs/workers.md is the reference.
namespace loopsmith {

inline constexpr int protocol_version = 1;
inline constexpr int protocol_nesting = 2048;
inline constexpr int protocol_lanes = 1 << 16;
inline constexpr std::size_t protocol_line_bytes = std::size_t{256} << 20;

// A message is malformed. The text says where and how.
class ProtocolError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// The line that a worker prints when it starts.
struct Greeting {
    TargetInfo info;
    bool traces = true;
    bool exports = true;
    bool isolates = false;               // no failure leaves a trace for the next request
    double seconds = 2;                  // the first limit on one request
    std::optional<double> lift_seconds;  // the same for a lift, if it differs
};

std::string encode_greeting(const Greeting& greeting);
// Throws UserError if the worker says that its set-up is broken, or speaks another version.
Greeting decode_greeting(std::string_view line);

std::string encode_request(const Request& request);
Request decode_request(std::string_view line);

// A kernel past the limits on size or nesting is left out, as if it had not lifted.
std::string encode_reply(const Reply& reply);
// Checks the reply against its request: the steps that it refuses, its results' number, types and shapes.
// Throws UserError if the worker says that its set-up is broken.
Reply decode_reply(std::string_view line, const Request& request);

// In place of a greeting or a reply: the worker's set-up is broken.
std::string encode_failure(std::string_view cause);

}  // namespace loopsmith
