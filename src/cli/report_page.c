// Columns, names and paths, as every part of the text report writes them.
#include "cli/report_page.h"

#include <stdarg.h>

#include "base/number.h"

enum {
	DEFAULT_WIDTH = 110,
	LEAST_WIDTH = 60,

	COMM_WIDTH = 32,
};

struct page page_open(FILE *out, struct overview *overview, size_t limit)
{
	unsigned columns = terminal_columns(out);

	return (struct page){
		.out = out,
		.colour = terminal_palette(out),
		.width = columns ? MAX(columns, LEAST_WIDTH) : DEFAULT_WIDTH,
		.limit = limit,
		.overview = overview,
		.selection = overview->selection,
		.catalog = overview->selection->profile->catalog,
	};
}

struct short_text page_weight(const struct page *page, uint64_t weight)
{
	static const uint64_t billion = 1000000000;
	struct short_text result;

	if (page->selection->in_ns)
		return format_duration(weight);
	if (weight < billion / 1000)
		return format_count(weight);
	snprintf(result.text, sizeof(result.text), "%.1f %s",
		 (double)weight / (double)(weight < billion ? billion / 1000 : billion),
		 weight < billion ? "M" : "G");
	return result;
}

struct short_text format_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;
	struct short_text result = {"0"};

	if (part && percent < 0.05)
		return (struct short_text){"<0.1%"};
	if (part < whole)
		percent = MIN(percent, 99.9);
	if (part)
		snprintf(result.text, sizeof(result.text), "%.*f%%",
			 percent < 9.95 || (percent > 99 && part < whole), percent);
	return result;
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void page_heading(const struct page *page, const char *format, ...)
{
	va_list arguments;

	fprintf(page->out, "\n%s", page->colour.bold);
	va_start(arguments, format);
	vfprintf(page->out, format, arguments);
	va_end(arguments);
	fprintf(page->out, "%s\n", page->colour.reset);
}

void page_row(const struct page *page, uint64_t weight, uint64_t whole)
{
	fprintf(page->out, "%6s %9s  ", format_share(weight, whole).text, page_weight(page, weight).text);
}

void page_amount(const struct page *page, struct short_text amount)
{
	fprintf(page->out, "%*s  ", ROW_INDENT - 2, amount.text);
}

// The bytes of the first `limit` characters of valid text. Sets `*count` to how many characters those are.
static size_t measure(const char *text, size_t limit, size_t *count)
{
	size_t size = 0;
	uint32_t character;

	for (*count = 0; text[size] && *count < limit; ++*count)
		size += utf8_decode(text + size, &character);
	return size;
}

size_t page_text(const struct page *page, const char *text, size_t width)
{
	AUTO_FREE char *safe = text_safe(text, NULL);
	size_t count, size = measure(safe, width, &count);
	const char *ending = safe[size] ? "..." : "";

	if (*ending)
		size = measure(safe, excess(width, strlen(ending)), &count);
	fprintf(page->out, "%.*s%s", (int)size, safe, ending);
	return count + strlen(ending);
}

void page_function(const struct page *page, function_id function)
{
	AUTO_FREE char *text =
		function_text(&page->selection->paths->functions.items[function], page->width * 3 / 5);

	fputs(text, page->out);
}

void page_path(const struct page *page, const char *lead, string_id name, const char *remark, path_id outline)
{
	size_t used = ROW_INDENT + strlen(lead);

	fprintf(page->out, "%*s%s%s", ROW_INDENT, "", page->colour.dim, lead);
	if (name && page->overview->crews.thread_count > 1) {
		used += page_text(page, catalog_text(page->catalog, name), COMM_WIDTH);
		used += (size_t)fprintf(page->out, "%s: ", remark);
	}

	AUTO_FREE char *text = outline_text(page->selection->paths, outline, excess(page->width, used));
	fprintf(page->out, "%s%s\n", text, page->colour.reset);
}

void page_paragraph(const struct page *page, const char *indent, const char *text)
{
	size_t start = 0, length = strlen(text);

	for (size_t room = page->width; length - start > room; room = page->width - strlen(indent)) {
		size_t end = start + room;

		while (end > start && text[end] != ' ')
			end--;
		if (end == start)
			break;
		fprintf(page->out, "%.*s\n%s", (int)(end - start), text + start, indent);
		start = end + 1;
	}
	fputs(text + start, page->out);
	fputc('\n', page->out);
}
