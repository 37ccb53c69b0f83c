// Builds profiles from short stories, for the tests of the analyses.
#pragma once

#include "model/profile.h"

// Words are separated by spaces, with `\xNN` for any byte, and sentences by newlines. Times are in
// milliseconds from the start. Each sentence begins with a TID:
//
//   1 thread NAME [pid=N] [parent=TID] [command=TEXT] [cgroup=PATH] [container=NAME]
//                                            Its life is that of its intervals. It may reuse a TID.
//   1 becomes NAME                           For the sentences that follow.
//   1 run FROM TO STACK [weight=MS] [count=N]
//   1 wait FROM TO STACK [by=TID|timer|disk|PROCESS] [waker=STACK] [call=NAME] [lock=NAME] [unfinished]
//          [earlier] [peer=PID]
//          [file=PATH | pipe=PROCESS | flock=PATH [holder=PROCESS] | socket=ADDRESS [role=ROLE]]
//                                            ROLE is listening, request, owing or reply. A call takes these
//                                            too.
//   1 short FROM TO STACK weight=MS ...      A sum of short waits.
//   1 queue FROM TO STACK [throttled=CGROUP | busy=PROCESS [peer=PID] | wake-up=]
//   1 lost FROM TO STACK
//   1 count FROM TO STACK event=NAME weight=N
//   1 call FROM TO STACK call=NAME [args=TEXT] [result=N]
//   1 request FROM TO GROUP [count=N] [blocked=MS] [runnable=MS] [last=TID] [flags=N] [call=FROM,TO,ADDRESS]
//
// A stack is frames from the root, between semicolons. `k:name` is in the kernel, `lib.so:name` in that
// binary, `lib.so:` has no symbol, `outer+inner` has an inlined function, `name@12` a line, `[name]` is a
// label and `?` the root of a truncated stack. `j:python:name` is a frame that the interpreter in that binary
// runs.
struct profile *sketch(const char *story);

#define SKETCH_START_NS UINT64_C(5000000000)
