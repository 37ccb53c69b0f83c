// The parts of the report that speak of the whole: its title, its verdict, and how far to trust it.
#include "cli/report_summary.h"

#include "base/number.h"
#include "cli/report_page.h"

enum {
	GAPS_SHOWN = 3,
	GAP_SHOWN_PERMILLE = 5,
	NAME_WIDTH = 50,
	LEADING_PERCENT = 5, // A running function with less is not named in the verdict.
};

static void print_extent(const struct page *page)
{
	const struct selection *selection = page->selection;
	const struct crews *crews = &page->overview->crews;

	fprintf(page->out, "%s", format_duration(selection->to_ns - selection->from_ns).text);
	fprintf(page->out, ", %s thread%s", format_count(crews->thread_count).text,
	        plural(crews->thread_count));
	if (crews->process_count > 1)
		fprintf(page->out, " in %s processes", format_count(crews->process_count).text);
}

void print_title(const struct page *page)
{
	static const char *const views[] = {
	        [VIEW_WALL] = "",
	        [VIEW_BLAME] =
	                "Blame: blocked time, charged to what the threads that ended each wait were doing.\n",
	        [VIEW_CRITICAL_PATH] =
	                "Critical path: one thread's time, with each wait replaced by what it waited for.\n",
	};
	const struct selection *selection = page->selection;
	const struct profile_info *info = &selection->profile->info;

	if (info->command) {
		fputs(page->colour.bold, page->out);
		page_text(page, catalog_text(page->catalog, info->command), page->width);
		fprintf(page->out, "%s\n", page->colour.reset);
	}
	print_extent(page);
	if (selection->counter != WALL_TIME) {
		fprintf(page->out, ", %s of ", page_weight(page, selection->total.weight).text);
		page_text(page, selection->event, NAME_WIDTH);
	}
	fputs(query_is_filtered(selection->query) ? " after filters; back end " : "; back end ", page->out);
	page_text(page, catalog_text(page->catalog, info->backend), NAME_WIDTH);
	fprintf(page->out, "\n%s", views[selection->query->view]);
}

// " in fdatasync under sqlite3_step"
static char *place_text(const struct page *page, const struct hotspot *hotspot)
{
	const struct paths *paths = page->selection->paths;
	const struct function *function = &paths->functions.items[hotspot->function];
	function_id purpose = outline_purpose(paths, hotspot->branches[0].outline);
	uint64_t weight = 0;

	if (!hotspot->function || function->kind == FUNCTION_LABEL)
		return copy_string("");
	for (size_t i = 0; i < hotspot->branch_count; i++)
		weight += outline_purpose(paths, hotspot->branches[i].outline) == purpose
		                  ? hotspot->branches[i].weight
		                  : 0;

	AUTO_FREE char *name = function_text(function, NAME_WIDTH);
	AUTO_FREE char *caller = function_text(&paths->functions.items[purpose], NAME_WIDTH);
	if (!purpose || weight <= hotspot->tally.weight / 2)
		return format_string(" in %s", name);
	return format_string(" in %s%s under %s", name,
	                     weight < scale(hotspot->tally.weight, 9, 10) ? ", mostly" : "", caller);
}

static const struct hotspot *first_of_class(const struct page *page, enum hotspot_class class)
{
	vector_for_each (hotspot, &page->overview->hotspots.all)
		if (hotspot->class == class)
			return hotspot;
	return NULL;
}

static const char *wait_phrase(const struct hotspot *wait)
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
	};

	return phrases[wait->wait_kind];
}

static struct short_text share_of_time(const struct page *page, uint64_t weight)
{
	return format_share(weight, page->overview->active_weight);
}

// What the verdict says was spent waiting: in the heaviest wait, or in all if that is a small part of them.
static uint64_t waiting_weight(const struct page *page, const struct hotspot *wait)
{
	uint64_t all = page->overview->hotspots.class_weight[HOTSPOT_WAIT];

	return wait && wait->tally.weight >= all / 4 ? wait->tally.weight : all;
}

static char *wait_clause(const struct page *page, const struct hotspot *wait, const char *verb)
{
	uint64_t weight = waiting_weight(page, wait);
	AUTO_FREE char *place = place_text(page, wait);

	if (weight != wait->tally.weight)
		return format_string("%s %swaiting, in many places", share_of_time(page, weight).text, verb);
	return format_string("%s %s%s%s", share_of_time(page, weight).text, verb, wait_phrase(wait), place);
}

static char *running_clause(const struct page *page, const struct hotspot *running, const char *verb)
{
	uint64_t weight = page->overview->hotspots.class_weight[HOTSPOT_RUNNING];
	AUTO_FREE char *place = place_text(page, running);

	if (!*place || running->tally.weight < scale(page->overview->active_weight, LEADING_PERCENT, 100))
		return format_string("%s %srunning", share_of_time(page, weight).text, verb);
	return format_string("%s %srunning (%s%s)", share_of_time(page, weight).text, verb,
	                     share_of_time(page, running->tally.weight).text, place);
}

// Either hotspot may be NULL, but not both.
static char *verdict_text(const struct page *page, const struct hotspot *running, const struct hotspot *wait)
{
	static const char verb[] = "of the time was spent ";
	uint64_t ran = page->overview->hotspots.class_weight[HOTSPOT_RUNNING],
	         waited = waiting_weight(page, wait);
	uint64_t notable = page->overview->active_weight / 10;

	if (running && wait && running->function == wait->function && running->caller == wait->caller &&
	    waited > notable && waited == wait->tally.weight) {
		AUTO_FREE char *place = place_text(page, wait);

		if (*place && waited + running->tally.weight > ran)
			return format_string("%s %s%s: %s %s and %s running",
			                     share_of_time(page, waited + running->tally.weight).text, verb,
			                     place + 1, share_of_time(page, waited).text, wait_phrase(wait),
			                     share_of_time(page, running->tally.weight).text);
	}

	AUTO_FREE char *running_text =
	        running ? running_clause(page, running, ran >= waited ? verb : "") : NULL;
	AUTO_FREE char *wait_text = wait ? wait_clause(page, wait, ran >= waited ? "" : verb) : NULL;
	if (MIN(ran, waited) <= notable)
		return ran >= waited ? TAKE(running_text) : TAKE(wait_text);
	return format_string("%s, and %s", ran >= waited ? running_text : wait_text,
	                     ran >= waited ? wait_text : running_text);
}

void print_verdict(const struct page *page, const char *prefix)
{
	const struct hotspot *wait = first_of_class(page, HOTSPOT_WAIT),
	                     *running = first_of_class(page, HOTSPOT_RUNNING);

	if ((!wait && !running) || page->selection->counter != WALL_TIME)
		return;

	AUTO_FREE char *text = verdict_text(page, running, wait);
	AUTO_FREE char *sentence = format_string("%s%s.", prefix, text);
	fputs(page->colour.bold, page->out);
	page_paragraph(page, prefix, sentence);
	fputs(page->colour.reset, page->out);
}

static void print_trust(const struct page *page)
{
	const struct selection *selection = page->selection;
	uint64_t lost = selection->total.state_weight[STATE_LOST],
	         records = selection->profile->info.lost_records;

	fprintf(page->out, "%s of the %s has whole stacks",
	        format_share(page->overview->gaps.whole_weight, selection->total.weight).text,
	        selection->in_ns ? "time" : "total");
	if (lost)
		fprintf(page->out, "; %s%s (%s) was lost%s", page->colour.red, page_weight(page, lost).text,
		        format_share(lost, selection->total.weight).text, page->colour.reset);
	if (records)
		fprintf(page->out, "; %s%s record%s lost%s", page->colour.red, format_count(records).text,
		        plural(records), page->colour.reset);
	fputs(lost || records ? "\n" : "; nothing was lost\n", page->out);
}

static void print_gap(const struct page *page, const struct gap *gap)
{
	page_row(page, gap->weight, page->selection->total.weight);
	fputs(gap->reason, page->out);
	if (*gap->binary) {
		fputs(", in ", page->out);
		page_text(page, module_short_name(gap->binary), NAME_WIDTH);
	}
	fputc('\n', page->out);
	if (*gap->fix)
		fprintf(page->out, "%*s%s%s%s\n", ROW_INDENT, "", page->colour.dim, gap->fix,
		        page->colour.reset);
}

void print_quality(const struct page *page)
{
	const struct gaps *gaps = &page->overview->gaps;
	const struct profile_info *info = &page->selection->profile->info;

	fputc('\n', page->out);
	if (page->selection->total.weight)
		print_trust(page);
	for (size_t i = 0; i < MIN(gaps->all.count, page->limit ?: GAPS_SHOWN); i++)
		if (page->limit || gaps->all.items[i].weight >=
		                           scale(page->selection->total.weight, GAP_SHOWN_PERMILLE, 1000))
			print_gap(page, &gaps->all.items[i]);
	if (!info->has_wall_time)
		fputs("Note: this file has no scheduler records, so it does not show waiting.\n", page->out);
	vector_for_each (note, &info->notes) {
		AUTO_FREE char *safe = text_safe(catalog_text(page->catalog, *note), NULL);
		AUTO_FREE char *line = format_string("Note: %s", safe);

		page_paragraph(page, "      ", line);
	}
}

void report_print_summary(FILE *out, const struct profile *profile)
{
	const struct query query = {0};
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);

	if (!selection || !selection->total.weight)
		return;

	AUTO(overview) struct overview *overview = overview_new(selection, (struct overview_options){0});
	struct page page = page_open(out, overview, 0);
	fputs("dwell: ", out);
	print_extent(&page);
	for (int state = 0; state < STATE_LOST; state++)
		fprintf(out, "%s %s %s", state ? "," : ":",
		        page_weight(&page, selection->total.state_weight[state]).text, state_name(state));
	fputc('\n', out);
	print_verdict(&page, "dwell: ");
	fputs("dwell: ", out);
	print_trust(&page);
}
