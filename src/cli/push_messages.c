// Every count is for the whole run, so the last line in a log is enough.
#include "cli/push_messages.h"

#include "base/number.h"
#include "base/text.h"
#include "cli/messages.h"

static const uint64_t INTERVAL_NS = 60 * NS_PER_S;

static void print_fate(const struct push_status *status, enum push_fate fate, const char *what)
{
	uint64_t count = status->fates[fate].profiles;

	print_message("%s profile%s with %s of threads' time %s %s", format_count(count).text, plural(count),
		      format_duration(status->fates[fate].weight_ns).text, count == 1 ? "was" : "were", what);
}

// Returns whether there were any since `told`.
static bool print_losses(const struct push_status *status, const struct push_status *told)
{
	static const char *const texts[FATE_COUNT] = {
		[FATE_REFUSED] = "refused",
		[FATE_UNCONFIRMED] = "sent but not confirmed, and may be missing",
		[FATE_DROPPED] = "dropped, as the server was away or too slow",
	};
	bool has_news = false;

	for (enum push_fate fate = FATE_REFUSED; fate < FATE_COUNT; fate++) {
		if (status->fates[fate].profiles == told->fates[fate].profiles)
			continue;
		print_fate(status, fate, texts[fate]);
		has_news = true;
	}
	return has_news;
}

static bool print_problem(const struct push_messages *messages, const struct push_status *status)
{
	if (status->problems == messages->told.problems)
		return false;
	print_message("pushing to %s: %s", messages->server, status->problem.message);
	return true;
}

static void print_notes(const struct push_messages *messages)
{
	for (const char *note; (note = pusher_take_note(messages->pusher));)
		if (!messages->quiet && !messages->has_files)
			print_message("%s", note);
}

void push_messages_update(struct push_messages *messages)
{
	uint64_t now_ns = monotonic_ns();

	print_notes(messages);
	if (now_ns < messages->next_ns)
		return;

	struct push_status status = pusher_status(messages->pusher);
	bool has_problem = print_problem(messages, &status);

	if (print_losses(&status, &messages->told) || has_problem)
		messages->next_ns = now_ns + INTERVAL_NS;
	if (!status.is_failing && (has_problem || messages->told.is_failing))
		print_message("%s accepts profiles again", messages->server);
	messages->told = status;
}

bool push_messages_finish(struct push_messages *messages)
{
	struct push_status status = pusher_status(messages->pusher);
	AUTO_FREE char *accepted = format_string("accepted by %s (%s)", messages->server,
						 format_bytes(status.accepted_bytes).text);

	print_notes(messages);
	print_problem(messages, &status);

	bool has_losses = print_losses(&status, &(struct push_status){0});
	if (has_losses || status.problems || !messages->quiet)
		print_fate(&status, FATE_ACCEPTED, accepted);
	return !has_losses || status.fates[FATE_ACCEPTED].profiles;
}
