// What a program does about signals, and says if it crashes.
#pragma once

#include <span>
#include <string_view>

namespace hlo {

// From now on a signal that ends the program removes its unfinished output, and a crash prints the
// pass that was running and the command, and exits with 70.
void HandleSignals(std::string_view program, std::span<char* const> command);

// A crash may now be the input's fault, so its status is 1, as for other bad input.
void NoteUnverifiedInput();

}  // namespace hlo
