// The report's lists of running functions, waits, their causes, locks and slow calls.
#include "analysis/call_text.h"
#include "base/number.h"
#include "cli/report_page.h"

enum {
	LOCKS_SHOWN = 3,
	CALLS_SHOWN = 5,
	CULPRITS_SHOWN = 3,
	PATHS_SHOWN = 3,   // Of a wait that takes much of the time.
	MUCH_PERCENT = 10, // Of the time, or for a path, of its row.
	LITTLE_PERCENT = 1,
};

static const struct function *function_of(const struct page *page, function_id id)
{
	return &page->selection->paths->functions.items[id];
}

static bool reaches(uint64_t part, uint64_t whole, unsigned percent)
{
	return part >= scale(whole, percent, 100);
}

static void print_name(const struct page *page, const struct hotspot *hotspot)
{
	fputs(page->colour.bold, page->out);
	page_function(page, hotspot->function);
	fputs(page->colour.reset, page->out);
	if (hotspot->caller) {
		fputs(" under ", page->out);
		page_function(page, hotspot->caller);
	}
}

static void print_running(const struct page *page, const struct hotspot *hotspot)
{
	const struct function *function = function_of(page, hotspot->function);

	print_name(page, hotspot);
	if (function->named && (*function->module || function->kind == FUNCTION_KERNEL)) {
		fputs(" (", page->out);
		page_text(page,
			  function->kind == FUNCTION_KERNEL ? "kernel" : module_short_name(function->module),
			  page->width / 4);
		fputs(function->inlined ? ", inlined)" : ")", page->out);
	}
	if (hotspot->kernel_weight && reaches(hotspot->kernel_weight, hotspot->tally.weight, MUCH_PERCENT))
		fprintf(page->out, ", %s in the kernel",
			format_share(hotspot->kernel_weight, hotspot->tally.weight).text);
	if (hotspot->kernel_function_weight > hotspot->tally.weight / 2) {
		fputs(", mostly in ", page->out);
		page_function(page, hotspot->kernel_function);
	}
	fputc('\n', page->out);
}

static void print_tally(const struct page *page, const struct tally *tally)
{
	// Outside the wall view a wait is cut up, and counts once for each thread that it held up.
	if (page->selection->query->view == VIEW_WALL) {
		const char *bound = tally->uncounted_weight > tally->weight / 10 ? "at least " : "";

		if (tally->count)
			fprintf(page->out, ", %s%s wait%s", bound, format_count(tally->count).text,
				plural(tally->count));
		// Below the mean, it is clear that a longer wait was among the sampled ones.
		if (tally->longest_ns && tally->count > 1 &&
		    tally->longest_ns >= (tally->weight - tally->uncounted_weight) / tally->count)
			fprintf(page->out, ", longest %s", format_duration(tally->longest_ns).text);
	}
	if (tally->threads > 1)
		fprintf(page->out, ", %s threads", format_count(tally->threads).text);
	fputc('\n', page->out);
}

static void print_wait(const struct page *page, const struct hotspot *hotspot)
{
	bool is_queue = hotspot->wait_kind == WAIT_CPU_QUEUE;

	fprintf(page->out, "%s%s%s", is_queue ? page->colour.yellow : page->colour.blue,
		wait_kind_name(hotspot->wait_kind), page->colour.reset);
	if (!wait_kind_is_imposed(hotspot->wait_kind)) {
		fputs(": ", page->out);
		print_name(page, hotspot);
	}
	print_tally(page, &hotspot->tally);
}

static void print_branches(const struct page *page, const struct hotspot *hotspot, size_t limit)
{
	for (size_t i = 0; i < MIN(hotspot->branch_count, limit); i++) {
		const struct branch *branch = &hotspot->branches[i];
		bool says_nothing = page->selection->paths->nodes.items[branch->outline].depth == 1 &&
				    page->overview->crews.thread_count == 1;
		char lead[sizeof(struct short_text) + 1] = "";

		if (says_nothing || ((i || wait_kind_is_imposed(hotspot->wait_kind)) &&
				     !reaches(branch->weight, hotspot->tally.weight, MUCH_PERCENT)))
			continue;
		if (!reaches(branch->weight, hotspot->tally.weight, 100 - LITTLE_PERCENT))
			snprintf(lead, sizeof(lead), "%s ",
				 format_share(branch->weight, hotspot->tally.weight).text);
		page_path(page, lead, branch->name,
			  !reaches(branch->name_lead, branch->weight, 100 - MUCH_PERCENT) ? " and others"
											  : "",
			  branch->outline);
	}
}

static void print_class_heading(const struct page *page, enum hotspot_class class)
{
	uint64_t weight = page->overview->hotspots.class_weight[class];

	if (class == HOTSPOT_IDLE)
		page_heading(page, "Idle: %s that held nothing up, left out of the shares",
			     page_weight(page, weight).text);
	else if (page->selection->counter != WALL_TIME)
		page_heading(page, "Functions");
	else
		page_heading(page, "%s: %s, %s", class == HOTSPOT_RUNNING ? "Running" : "Waiting",
			     page_weight(page, weight).text,
			     format_share(weight, page->overview->active_weight).text);
}

static void print_hotspot(const struct page *page, const struct hotspot *hotspot)
{
	uint64_t weight = hotspot->tally.weight, whole = page->overview->active_weight;
	bool is_much = hotspot->class == HOTSPOT_WAIT && hotspot->wait_kind != WAIT_CPU_QUEUE &&
		       reaches(weight, whole, MUCH_PERCENT);

	if (hotspot->class == HOTSPOT_IDLE)
		page_amount(page, page_weight(page, weight));
	else
		page_row(page, weight, whole);
	if (hotspot->class == HOTSPOT_RUNNING)
		print_running(page, hotspot);
	else
		print_wait(page, hotspot);
	if (hotspot->wait_kind == WAIT_CPU_QUEUE && reaches(weight, whole, MUCH_PERCENT))
		fprintf(page->out, "%*s%sready to run, but the CPUs were busy or a quota was used up%s\n",
			ROW_INDENT, "", page->colour.dim, page->colour.reset);
	print_branches(page, hotspot, is_much || page->limit ? PATHS_SHOWN : 1);
}

static void print_class(const struct page *page, enum hotspot_class class)
{
	static const size_t usual[HOTSPOT_CLASS_COUNT] = {6, 5, 3};
	const struct hotspots *hotspots = &page->overview->hotspots;
	size_t limit = page->limit ?: usual[class] * (page->selection->counter == WALL_TIME ? 1 : 2),
	       shown = 0, rest = 0;
	uint64_t weight = hotspots->class_weight[class], whole = page->overview->active_weight;

	if (!weight || (class == HOTSPOT_IDLE && !page->limit && !reaches(weight, whole, LITTLE_PERCENT)))
		return;
	print_class_heading(page, class);
	vector_for_each (hotspot, &hotspots->all) {
		bool is_slight = shown && !reaches(2 * hotspot->tally.weight, whole, LITTLE_PERCENT) &&
				 !reaches(weight, whole, MUCH_PERCENT);

		if (hotspot->class != class)
			continue;
		if (shown == limit || (!page->limit && is_slight)) {
			rest++;
			continue;
		}
		print_hotspot(page, hotspot);
		weight -= hotspot->tally.weight;
		shown++;
	}
	if (rest && class != HOTSPOT_IDLE && reaches(weight, whole, LITTLE_PERCENT)) {
		page_row(page, weight, whole);
		fprintf(page->out, "%s more\n", format_count(rest).text);
	}
}

void print_hotspots(const struct page *page)
{
	const uint64_t *weights = page->overview->hotspots.class_weight;
	bool waits_lead = weights[HOTSPOT_WAIT] > weights[HOTSPOT_RUNNING];

	print_class(page, waits_lead ? HOTSPOT_WAIT : HOTSPOT_RUNNING);
	print_class(page, waits_lead ? HOTSPOT_RUNNING : HOTSPOT_WAIT);
	print_class(page, HOTSPOT_IDLE);
}

static void print_cause(const struct page *page, const struct cause *cause)
{
	page_amount(page, page_weight(page, cause->weight));
	if (cause->hotspot && cause->hotspot->wait_kind == WAIT_STOPPED) {
		fputs("stopped, waiting for\n", page->out);
	} else if (cause->hotspot) {
		fputs("in ", page->out);
		print_name(page, cause->hotspot);
		fputs(", waiting for\n", page->out);
	} else {
		fputs("of ", page->out);
		page_text(page, catalog_text(page->catalog, page->selection->profile->threads.items[0].name),
			  page->width / 2);
		fputs("'s critical path lay in other threads\n", page->out);
	}
	for (size_t i = 0; i < MIN(cause->culprits.count, page->limit ?: CULPRITS_SHOWN); i++) {
		const struct culprit *culprit = &cause->culprits.items[i];
		AUTO_FREE char *lead =
			format_string("%s ", format_share(culprit->weight, cause->weight).text);
		AUTO_FREE char *remark = format_string(" (mostly %s)", state_name(culprit->state));

		if (!i || reaches(culprit->weight, cause->weight, MUCH_PERCENT / 2))
			page_path(page, lead, culprit->name, remark, culprit->outline);
	}
}

void print_causes(const struct page *page)
{
	bool has_heading = false;

	vector_for_each (cause, &page->overview->causes.all) {
		if (!cause->weight)
			continue;
		if (!has_heading)
			page_heading(page, "Who kept whom waiting");
		has_heading = true;
		print_cause(page, cause);
	}
}

void print_locks(const struct page *page)
{
	struct overview *overview = page->overview;

	for (size_t i = 0; i < MIN(overview->hotspots.locks.count, page->limit ?: LOCKS_SHOWN); i++) {
		const struct lock_waits *lock = &overview->hotspots.locks.items[i];
		AUTO_FREE char *name = lock_name(page->catalog, lock->lock);

		if (!page->limit &&
		    !reaches(lock->tally.weight - lock->idle_weight, overview->active_weight, LITTLE_PERCENT))
			break;
		if (!i)
			page_heading(page, "Locks");
		page_amount(page, page_weight(page, lock->tally.weight));
		page_text(page, name, page->width / 2);
		print_tally(page, &lock->tally);

		path_id outline = outline_of(&overview->outlines, lock->heaviest.path);
		page_path(page, "", lock->heaviest.name, "",
			  outline_library_entry(page->selection->paths, outline));
	}
}

void print_calls(const struct page *page)
{
	struct overview *overview = page->overview;
	size_t shown = MIN(overview->calls.count, page->limit ?: CALLS_SHOWN);

	if (shown)
		page_heading(page, "Slow system calls: %s%s", format_count(overview->calls.count).text,
			     shown < overview->calls.count ? ", of which the slowest are" : "");
	for (size_t i = 0; i < shown; i++) {
		const struct call *call = overview->calls.items[i];
		AUTO_FREE char *text = call_text(page->catalog, call);
		path_id path = paths_of_stack(page->selection->paths, call->stack);

		page_amount(page, format_duration(call->duration_ns));
		page_text(page, text, page->width * 2 / 3);
		fprintf(page->out, " at %.3f s\n",
			(double)excess(call->start_ns, page->selection->profile->info.start_ns) / NS_PER_S);
		page_path(page, "", call->name, "", outline_of(&overview->outlines, path));
	}
}
