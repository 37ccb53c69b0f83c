// Says in words where slow requests' extra time went. The texts are safe to print, and the caller frees them.
#pragma once

#include "analysis/requests/extra_time.h"

// "waiting for a reply from 127.0.0.1:5432 in audit_remote, called from handle". Another thread's time begins
// with "behind" and that thread.
char *extra_time_text(const struct selection *selection, const struct extra_time *time);
