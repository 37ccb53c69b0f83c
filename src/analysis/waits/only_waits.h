// Shows the waits of a program that does nothing but wait.
#pragma once

#include "analysis/waits/thread_shape.h"

// A sleep in an outer loop may be a heartbeat's, or all that the program does. Where weak evidence alone
// made a site idle and no other thread has anything to show for that time, it becomes SITE_HELD_UP.
void show_only_waits(struct wait_sites *sites, const struct thread_shapes *shapes);
