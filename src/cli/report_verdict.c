// The sentence that says where most of the time went.
#include "base/number.h"
#include "cli/report_page.h"

enum {
	NAME_WIDTH = 50,
	CLAUSES_MAX = 3,
	CLAUSE_PERCENT = 15, // What has less is not mentioned after the first.
	LEADING_PERCENT = 5, // A running function with less is not named.
};

// " in fdatasync under sqlite3_step"
static char *place_text(const struct page *page, const struct hotspot *hotspot)
{
	const struct paths *paths = page->selection->paths;
	path_id heaviest = hotspot->branches[0].outline;
	const struct function *function = path_function(paths, heaviest);
	function_id purpose = hotspot->caller ?: outline_purpose(paths, heaviest);
	uint64_t in_function = 0, weight = 0;

	// Only imposed waits have branches that end in different functions.
	for (const struct branch *branch = hotspot->branches;
	     branch < hotspot->branches + hotspot->branch_count; branch++) {
		if (path_function(paths, branch->outline) != function)
			continue;
		in_function += branch->weight;
		if (hotspot->caller || outline_purpose(paths, branch->outline) == purpose)
			weight += branch->weight;
	}
	if (function->kind == FUNCTION_LABEL || in_function <= hotspot->tally.weight / 2)
		return copy_string("");

	AUTO_FREE char *name = function_text(function, NAME_WIDTH);
	AUTO_FREE char *caller = function_text(&paths->functions.items[purpose], NAME_WIDTH);
	uint64_t nearly_all = scale(hotspot->tally.weight, 9, 10);
	const char *lead = in_function < nearly_all ? ", mostly" : "";
	if (!purpose || weight <= hotspot->tally.weight / 2)
		return format_string("%s in %s", lead, name);
	return format_string("%s in %s%s under %s", lead, name,
			     !*lead && weight < nearly_all ? ", mostly" : "", caller);
}

// The one of its class with this rank from 0, or NULL.
static const struct hotspot *ranked(const struct page *page, enum hotspot_class class, size_t rank)
{
	vector_for_each (hotspot, &page->overview->hotspots.all)
		if (hotspot->class == class && !rank--)
			return hotspot;
	return NULL;
}

static const char *wait_phrase(const struct page *page, const struct hotspot *wait)
{
	static const char *const phrases[WAIT_KIND_COUNT] = {
		[WAIT_OTHER] = "blocked",
		[WAIT_DISK] = "waiting for the disk",
		[WAIT_LOCK] = "waiting for a lock",
		[WAIT_SLEEP] = "sleeping",
		[WAIT_POLL] = "waiting for events",
		[WAIT_PIPE_OR_SOCKET] = "waiting for a pipe or socket",
		[WAIT_CHILD] = "waiting for a child",
		[WAIT_PAGE_FAULT] = "waiting on page faults",
		[WAIT_CPU_QUEUE] = "waiting for a CPU",
		[WAIT_STOPPED] = "stopped by a signal, a debugger or the freezer",
	};

	if (wait->wait_kind == WAIT_OTHER &&
	    page->selection->paths->functions.items[wait->function].kind == FUNCTION_LABEL)
		return "in waits that have no stack";
	return phrases[wait->wait_kind];
}

static struct short_text share_of_time(const struct page *page, uint64_t weight)
{
	return format_share(weight, page->overview->active_weight);
}

// A share of the time, and how it was spent: "waiting for the disk in fdatasync".
struct clause {
	uint64_t weight;
	char *text;
};

static struct clause wait_clause(const struct page *page, const struct hotspot *wait)
{
	AUTO_FREE char *place = wait->wait_kind == WAIT_STOPPED ? copy_string("") : place_text(page, wait);

	return (struct clause){wait->tally.weight, format_string("%s%s", wait_phrase(page, wait), place)};
}

static struct clause running_clause(const struct page *page, const struct hotspot *running)
{
	uint64_t weight = page->overview->hotspots.class_weight[HOTSPOT_RUNNING];
	AUTO_FREE char *place = place_text(page, running);

	if (!*place || running->tally.weight < scale(page->overview->active_weight, LEADING_PERCENT, 100))
		return (struct clause){weight, copy_string("running")};
	if (running->tally.weight >= scale(weight, 100 - LEADING_PERCENT, 100))
		return (struct clause){running->tally.weight, format_string("running%s", place)};
	return (struct clause){weight, format_string("running (%s%s)",
						     share_of_time(page, running->tally.weight).text, place)};
}

// For a function that leads both the waits and the running time, as a call that does I/O may.
static struct clause joint_clause(const struct page *page, const struct hotspot *wait,
				  const struct hotspot *running)
{
	AUTO_FREE char *place = place_text(page, wait);

	return (struct clause){wait->tally.weight + running->tally.weight,
			       format_string("%s (%s %s, %s running)", place + strspn(place, " "),
					     share_of_time(page, wait->tally.weight).text,
					     wait_phrase(page, wait),
					     share_of_time(page, running->tally.weight).text)};
}

static bool are_one_place(const struct page *page, const struct hotspot *wait, const struct hotspot *running)
{
	return wait && running && wait->function == running->function && wait->caller == running->caller &&
	       page->selection->paths->functions.items[wait->function].kind != FUNCTION_LABEL &&
	       wait->tally.weight + running->tally.weight > page->overview->active_weight / 2;
}

static size_t find_clauses(const struct page *page, struct clause clauses[CLAUSES_MAX])
{
	const struct hotspot *running = ranked(page, HOTSPOT_RUNNING, 0);
	const struct hotspot *wait = ranked(page, HOTSPOT_WAIT, 0),
			     *next_wait = ranked(page, HOTSPOT_WAIT, 1);
	uint64_t waiting = page->overview->hotspots.class_weight[HOTSPOT_WAIT];
	size_t count = 0;

	if (are_one_place(page, wait, running)) {
		clauses[count++] = joint_clause(page, wait, running);
		return count;
	}
	if (running)
		clauses[count++] = running_clause(page, running);
	if (wait && wait->tally.weight < waiting / 4) {
		clauses[count++] = (struct clause){waiting, copy_string("waiting, in many places")};
		return count;
	}
	if (wait)
		clauses[count++] = wait_clause(page, wait);
	if (next_wait)
		clauses[count++] = wait_clause(page, next_wait);
	return count;
}

static int compare_clauses(const void *left, const void *right)
{
	return COMPARE(((const struct clause *)right)->weight, ((const struct clause *)left)->weight);
}

void print_verdict(const struct page *page, const char *prefix)
{
	struct clause clauses[CLAUSES_MAX];
	size_t count = page->selection->counter == WALL_TIME ? find_clauses(page, clauses) : 0;

	if (!count)
		return;
	qsort(clauses, count, sizeof(*clauses), compare_clauses);

	AUTO_FREE char *sentence =
		format_string("%s%s of the time was spent %s", prefix,
			      share_of_time(page, clauses[0].weight).text, clauses[0].text);
	for (size_t i = 1;
	     i < count && clauses[i].weight > scale(page->overview->active_weight, CLAUSE_PERCENT, 100);
	     i++) {
		AUTO_FREE char *earlier = sentence;

		sentence = format_string("%s; %s %s", earlier, share_of_time(page, clauses[i].weight).text,
					 clauses[i].text);
	}
	while (count)
		free(clauses[--count].text);

	AUTO_FREE char *line = format_string("%s.", sentence);
	fputs(page->colour.bold, page->out);
	page_paragraph(page, prefix, line);
	fputs(page->colour.reset, page->out);
}
