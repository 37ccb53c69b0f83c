// Lines of styled text that fit a width, for a terminal and a pipe alike.
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/vector.h"

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_RED,
	STYLE_GREEN,
	STYLE_YELLOW,
	STYLE_BLUE,
	STYLE_COUNT
};

struct page_span {
	char *text; // Safe to print.
	enum style style;
	size_t line, column;
};

// Start with a width and a height. What goes past either is left out.
struct page {
	size_t width, height;
	size_t line, column; // Where the next text goes.
	size_t highlighted;  // A line's number plus one, or 0.
	VECTOR(struct page_span) spans;
};

void page_free(struct page *page);
DEFINE_AUTO_VALUE(page)

// Adds untrusted text in at most `width` columns, with "..." if it is cut.
void page_text(struct page *page, enum style style, size_t width, const char *text);
// The same, up to the end of the line.
void page_printf(struct page *page, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
// Adds untrusted text as whole lines, broken at spaces.
void page_paragraph(struct page *page, enum style style, size_t lines_max, const char *text);
// Moves on to that column, unless it is past it.
void page_tab(struct page *page, size_t column);
void page_end_line(struct page *page);

// Without styles.
void page_write(FILE *out, const struct page *page);
