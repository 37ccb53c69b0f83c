// Escapes text, and measures it in a terminal's columns.
#include "views/top/page.h"

#include <stdarg.h>
#include <wchar.h>

#include "analysis/summary/function_text.h"
#include "base/number.h"
#include "base/text.h"

void page_free(struct page *page)
{
	vector_for_each (span, &page->spans)
		free(span->text);
	vector_free(&page->spans);
}

// How many bytes of safe text fit in `width` columns. Sets `*used` to the columns that they take.
static size_t fit(const char *text, size_t width, size_t *used)
{
	size_t size = 0, step;
	uint32_t character;

	for (*used = 0; (step = utf8_decode(text + size, &character)); size += step) {
		int columns = wcwidth((wchar_t)character);
		size_t needed = columns < 0 ? 1 : (size_t)columns;

		if (*used + needed > width)
			break;
		*used += needed;
	}
	return size;
}

void page_text(struct page *page, enum style style, size_t width, const char *text)
{
	AUTO_FREE char *safe = text_safe(text, NULL);
	size_t room = MIN(width, saturating_sub(page->width, page->column)), used;
	size_t size = fit(safe, room, &used);
	const char *ending = safe[size] && room >= strlen(ELLIPSIS) ? ELLIPSIS : "";

	if (page->line >= page->height || !size)
		return;
	if (*ending)
		size = fit(safe, room - strlen(ending), &used);
	vector_push(&page->spans, (struct page_span){format_string("%.*s%s", (int)size, safe, ending), style,
						     page->line, page->column});
	page->column += used + strlen(ending);
}

void page_printf(struct page *page, enum style style, const char *format, ...)
{
	char *text;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0) {
		page_text(page, style, SIZE_MAX, text);
		free(text);
	}
	va_end(arguments);
}

void page_paragraph(struct page *page, enum style style, size_t lines_max, const char *text)
{
	AUTO_FREE char *safe = text_safe(text, NULL);

	for (char *rest = safe; rest && *rest && lines_max--;) {
		size_t used, size = fit(rest, page->width, &used);
		char *line = rest, *space = rest[size] ? memrchr(rest, ' ', size + 1) : NULL;

		// A word that is longer than a line is cut.
		space = lines_max ? space ?: strchr(rest + size, ' ') : NULL;
		if (space)
			*space = '\0';
		rest = space ? space + 1 : NULL;
		page_text(page, style, SIZE_MAX, line);
		page_end_line(page);
	}
}

void page_tab(struct page *page, size_t column)
{
	page->column = MAX(page->column, column);
}

void page_end_line(struct page *page)
{
	page->line++;
	page->column = 0;
}

void page_write(FILE *out, const struct page *page)
{
	size_t line = 0, column = 0, used;

	vector_for_each (span, &page->spans) {
		for (; line < span->line; line++, column = 0)
			fputc('\n', out);
		fprintf(out, "%*s%s", (int)(span->column - column), "", span->text);
		fit(span->text, SIZE_MAX, &used);
		column = span->column + used;
	}
	fputc('\n', out);
}
