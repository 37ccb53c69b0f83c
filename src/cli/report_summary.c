// The parts of the report that speak of the whole: its title, its order, and how far to trust it.
#include <time.h>

#include "base/number.h"
#include "cli/report_page.h"

enum {
	GAPS_SHOWN = 3,
	GAP_SHOWN_PERMILLE = 5,
	NAME_WIDTH = 50,
};

void print_extent(const struct page *page)
{
	const struct selection *selection = page->selection;
	const struct crews *crews = &page->overview->crews;

	fprintf(page->out, "%s", format_duration(selection->to_ns - selection->from_ns).text);
	fprintf(page->out, ", %s thread%s", format_count(crews->thread_count).text,
		plural(crews->thread_count));
	if (crews->process_count > 1)
		fprintf(page->out, " in %s processes", format_count(crews->process_count).text);
}

// A line with the time of day and the files, or nothing where there is neither to tell.
static void print_origin(const struct page *page)
{
	const struct profile_info *info = &page->selection->profile->info;
	time_t seconds = (time_t)(info->start_unix_ns / NS_PER_S);
	struct tm fields;
	char start[64] = "";

	if (info->start_unix_ns && localtime_r(&seconds, &fields))
		strftime(start, sizeof(start), "Started %F %T %z", &fields);
	fprintf(page->out, "%s%s", start, *start && info->merged_files ? "; " : "");
	if (info->merged_runs == 1)
		fprintf(page->out, "%s files, joined into one run", format_count(info->merged_files).text);
	else if (info->merged_runs)
		fprintf(page->out, "%s files, laid side by side as %s runs",
			format_count(info->merged_files).text, format_count(info->merged_runs).text);
	if (*start || info->merged_files)
		fputc('\n', page->out);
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
	fputc('\n', page->out);
	print_origin(page);
	fputs(views[selection->query->view], page->out);
}

void print_trust(const struct page *page)
{
	const struct selection *selection = page->selection;
	uint64_t whole = page->overview->gaps.whole_weight;
	uint64_t lost = selection->total.state_weight[STATE_LOST],
		 records = selection->profile->info.lost_records;

	fprintf(page->out, "%s of the %s has whole stacks",
		whole ? format_share(whole, selection->total.weight).text : "None",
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

// Wall time already shows what its clock sampled.
static void print_other_events(const struct page *page)
{
	const struct selection *selection = page->selection;
	const struct profile_info *info = &selection->profile->info;
	size_t shown = 0;

	for (size_t i = 0; i < info->counters.count; i++) {
		const char *name = catalog_text(page->catalog, info->counters.items[i].name);

		if (!info->counters.items[i].samples || i == selection->counter ||
		    (info->has_wall_time && strcmp(name, "cpu-clock") == 0))
			continue;
		fputs(shown++ ? ", " : "Also recorded, for --event: ", page->out);
		page_text(page, name, NAME_WIDTH);
	}
	if (shown)
		fputc('\n', page->out);
}

static void print_quality(const struct page *page)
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
	print_other_events(page);
	if (!info->has_wall_time)
		fputs("Note: this file has no scheduler records, so it does not show waiting.\n", page->out);
	vector_for_each (note, &info->notes) {
		AUTO_FREE char *safe = text_safe(catalog_text(page->catalog, *note), NULL);
		AUTO_FREE char *line = format_string("Note: %s", safe);

		page_paragraph(page, "      ", line);
	}
}

void print_overview(const struct page *page)
{
	if (page->selection->total.weight) {
		if (page->selection->counter == WALL_TIME)
			fputc('\n', page->out);
		print_verdict(page, "");
		if (page->selection->query->view == VIEW_CRITICAL_PATH)
			print_steps(page);
		else
			print_crews(page);
		print_hotspots(page);
		print_causes(page);
		print_locks(page);
	}
	print_calls(page);
	print_quality(page);
}
