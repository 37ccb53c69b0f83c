// The only file that knows ncurses.
#include "views/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <sys/ioctl.h>
#include <term.h>

#include "base/number.h"
#include "base/text.h"
#include "views/terminal.h"

enum {
	ESCAPE_DELAY_MS =
		50, // For the rest of a key's sequence. The default of a second makes Escape feel dead.
	ASCII_ESCAPE = 27,
	ASCII_DELETE = 127,
	REDRAW_KEY = 'L' - '@',
};

struct screen {
	SCREEN *curses;
	FILE *out;
	bool has_colour;
};

static const short colours[STYLE_COUNT] = {[STYLE_RED] = COLOR_RED,
					   [STYLE_GREEN] = COLOR_GREEN,
					   [STYLE_YELLOW] = COLOR_YELLOW,
					   [STYLE_BLUE] = COLOR_CYAN}; // Blue is unreadable on black.

static bool can_move_cursor(FILE *out)
{
	int reason;

	if (setupterm(NULL, fileno(out), &reason) != OK)
		return false;
	bool can = tigetstr("cup");

	del_curterm(cur_term);
	return can;
}

struct screen *screen_open(FILE *out, FILE *in)
{
	SCREEN *curses = can_move_cursor(out) ? newterm(NULL, out, in) : NULL;

	if (!curses)
		return NULL;
	struct screen *screen = NEW(struct screen);

	*screen = (struct screen){.curses = curses, .out = out};
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	screen->has_colour = *terminal_palette(out).red && has_colors() && start_color() == OK &&
			     use_default_colors() == OK;
	for (int style = STYLE_RED; screen->has_colour && style < STYLE_COUNT; style++)
		init_pair((short)style, colours[style], -1);
	return screen;
}

void screen_leave(struct screen *screen)
{
	set_term(screen->curses);
	if (!isendwin())
		endwin();
}

void screen_free(struct screen *screen)
{
	if (!screen)
		return;
	screen_leave(screen);
	delscreen(screen->curses);
	free(screen);
}

struct page screen_page(struct screen *screen)
{
	struct winsize size;

	if (ioctl(fileno(screen->out), TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
	    is_term_resized(size.ws_row, size.ws_col)) {
		resize_term(size.ws_row, size.ws_col);
		clearok(curscr, true);
	}
	return (struct page){.width = (size_t)COLS, .height = (size_t)LINES};
}

static void draw_text(const char *text)
{
	uint32_t character;

	// The locale may lack a character, which then takes the one column that the page gave it.
	for (size_t size; (size = utf8_decode(text, &character)); text += size)
		addnwstr(&(wchar_t){wcwidth((wchar_t)character) < 0 ? L'?' : (wchar_t)character}, 1);
}

void screen_show(struct screen *screen, const struct page *page)
{
	erase();
	vector_for_each (span, &page->spans) {
		attr_set(span->style == STYLE_BOLD  ? A_BOLD
			 : span->style == STYLE_DIM ? A_DIM
						    : A_NORMAL,
			 (short)(screen->has_colour && span->style >= STYLE_RED ? span->style : 0), NULL);
		if (move((int)span->line, (int)span->column) == OK)
			draw_text(span->text);
	}
	if (page->highlighted)
		mvchgat((int)page->highlighted - 1, 0, -1, A_REVERSE, 0, NULL);
	refresh();
}

int screen_read_key(struct screen *screen)
{
	static const int names[][2] = {
		{ERR, PRESSED_NOTHING},         {KEY_UP, PRESSED_UP},       {KEY_DOWN, PRESSED_DOWN},
		{KEY_LEFT, PRESSED_LEFT},       {KEY_RIGHT, PRESSED_RIGHT}, {KEY_PPAGE, PRESSED_PAGE_UP},
		{KEY_NPAGE, PRESSED_PAGE_DOWN}, {KEY_HOME, PRESSED_HOME},   {KEY_END, PRESSED_END},
		{KEY_ENTER, PRESSED_ENTER},     {'\n', PRESSED_ENTER},      {'\r', PRESSED_ENTER},
		{KEY_BACKSPACE, PRESSED_ERASE}, {'\b', PRESSED_ERASE},      {ASCII_DELETE, PRESSED_ERASE},
		{ASCII_ESCAPE, PRESSED_ESCAPE},
	};

	set_term(screen->curses);
	int key = getch();

	if (key == REDRAW_KEY)
		clearok(curscr, true);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (key == names[i][0])
			return names[i][1];
	return key >= ' ' && key <= UINT8_MAX ? key : PRESSED_OTHER;
}
