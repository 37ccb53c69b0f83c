// A terminal under ncurses: shows pages and reads keys. Only one thread may use it.
#pragma once

#include "views/top/page.h"

// Beside the bytes that are typed.
enum {
	PRESSED_NOTHING = -1,
	PRESSED_UP = 0x100,
	PRESSED_DOWN,
	PRESSED_LEFT,
	PRESSED_RIGHT,
	PRESSED_PAGE_UP,
	PRESSED_PAGE_DOWN,
	PRESSED_HOME,
	PRESSED_END,
	PRESSED_ENTER,
	PRESSED_ERASE,
	PRESSED_ESCAPE,
	PRESSED_OTHER,
};

// NULL if the terminal is unknown, or cannot move its cursor. The caller deals with signals.
struct screen *screen_open(FILE *out, FILE *in);
// Restores the terminal.
void screen_free(struct screen *screen);

// Restores the terminal until the next screen_show().
void screen_leave(struct screen *screen);
// An empty page of the size that the terminal has now.
struct page screen_page(struct screen *screen);
void screen_show(struct screen *screen, const struct page *page);
// Does not wait.
int screen_read_key(struct screen *screen);
