// Well-known pieces of hand-written code, which C libraries often ship without unwind tables.
#pragma once

#include "binary/binary.h"
#include "unwind/rules.h"

// Whether the ELF address is in the code that returns from a signal handler, and the rules there.
bool known_stub_is_signal_return(const struct binary *binary, uint64_t address, struct rules *rules);
// Whether it is in the code that the kernel starts a process at.
bool known_stub_is_process_start(const struct binary *binary, uint64_t address);
// Whether it is where a thread's first function returns to, in musl's clone.
bool known_stub_is_thread_start(const struct binary *binary, uint64_t address);
// Whether it is where a function given to makecontext() returns to. No call precedes it.
bool known_stub_is_context_start(const struct binary *binary, uint64_t address);
// Whether the code there only calls a function that ends the program. A coroutine library makes its
// coroutines' first function return to such code, as Boost.Context does.
bool known_stub_is_dead_end(const struct binary *binary, uint64_t address);
// Whether it is in the few instructions after the clone system call that parent and child both run.
bool known_stub_is_after_clone(const struct binary *binary, uint64_t address);
// There, whether the registers are those of a child on a new stack.
bool known_stub_is_clone_child(const struct registers *registers);
