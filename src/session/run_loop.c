// Alternates a source's rounds with a command's own work.
#include "session/run_loop.h"

bool run_loop(struct source *source, int wake_fd, struct round_hook hook, struct error *err)
{
	enum pump_result result;
	struct error later;

	while ((result = source->operations->pump(source, wake_fd, err)) == PUMP_MORE &&
	       (result = hook.run(hook.context, err)) == PUMP_MORE)
		continue;
	return source->operations->finish(source, result == PUMP_DONE ? err : &later) && result == PUMP_DONE;
}
