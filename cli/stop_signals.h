#pragma once

namespace loopsmith::cli {

// From now on Ctrl-C, SIGTERM and SIGHUP ask the command to end in good order. A third one ends it at once.
void catch_stop_signals();
bool stop_requested();

}  // namespace loopsmith::cli
