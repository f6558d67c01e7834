#pragma once

namespace samebit {

/// Makes the signals that end the process remove its temporary files first. Only the command may call this,
/// since a library's signals are its host's; and only on the thread that will make the files.
void clean_up_on_signals();

}  // namespace samebit
