// Turns keys into changes of the view.
#include "cli/top_keys.h"

#include "base/number.h"
#include "session/dated_files.h"
#include "views/top/screen.h"

enum { PAGE_STEP = 10, UTF8_TAIL_MASK = 0xc0, UTF8_TAIL = 0x80 };

void top_keys_free(struct top_keys *keys)
{
	vector_for_each (path, &keys->saved)
		free(*path);
	vector_free(&keys->saved);
	free(keys->message);
}

static void type(struct top_keys *keys, int key)
{
	size_t length = strlen(keys->typed);
	struct error err;

	if (key == PRESSED_ERASE) {
		while (length && (keys->typed[--length] & UTF8_TAIL_MASK) == UTF8_TAIL)
			continue;
	} else if (key <= UINT8_MAX && length + 1 < sizeof(keys->typed)) {
		keys->typed[length++] = (char)key;
	}
	keys->typed[length] = '\0';
	keys->is_typing = key != PRESSED_ENTER && key != PRESSED_ESCAPE;
	if (key == PRESSED_ENTER && !top_view_filter(keys->view, keys->filter, keys->typed, &err))
		keys->message = format_string("Not a regular expression: %s", err.message);
}

static void save(struct top_keys *keys)
{
	struct error err;

	if (!keys->view->profile)
		return;

	char *path = dated_file_write(keys->output, keys->view->profile, &err);
	keys->message = path ? format_string("Wrote %s", path) : copy_string(err.message);
	if (path)
		vector_push(&keys->saved, path);
}

// The layout keeps the stacks' scrolling within bounds.
static void move(struct top_view *view, int key)
{
	size_t *position = view->shows_stacks ? &view->first_stack_line : &view->selected;

	if (key == PRESSED_UP || key == 'k' || key == PRESSED_PAGE_UP)
		*position = saturating_sub(*position, key == PRESSED_PAGE_UP ? PAGE_STEP : 1);
	else if (key == PRESSED_DOWN || key == 'j' || key == PRESSED_PAGE_DOWN)
		*position += key == PRESSED_PAGE_DOWN ? PAGE_STEP : 1;
	else if (key == PRESSED_HOME || key == PRESSED_END)
		*position = key == PRESSED_END ? INT32_MAX : 0;
	view->selected = MIN(view->selected, saturating_sub(view->rows.count, 1));
}

void top_keys_press(struct top_keys *keys, int key)
{
	struct top_view *view = keys->view;

	free(TAKE(keys->message));
	if (keys->is_typing) {
		type(keys, key);
		return;
	}
	switch (key) {
	case 'q':
		keys->wants_to_quit = true;
		break;
	case 's':
		top_view_sort(view, (view->order + 1) % TOP_ORDER_COUNT);
		break;
	case '/':
	case 't':
		keys->is_typing = true;
		keys->filter = key == '/' ? FILTER_FRAMES : FILTER_THREADS;
		keys->typed[0] = '\0';
		view->shows_stacks = false;
		break;
	case 'p':
	case ' ':
		view->is_paused = !view->is_paused;
		break;
	case 'w':
		save(keys);
		break;
	case PRESSED_ENTER:
	case PRESSED_RIGHT:
		view->shows_stacks = view->rows.count && (key == PRESSED_RIGHT || !view->shows_stacks);
		view->first_stack_line = 0;
		break;
	case PRESSED_ESCAPE:
	case PRESSED_LEFT:
		view->shows_stacks = false;
		break;
	default:
		move(view, key);
	}
}

void top_keys_lay_out(struct page *page, const struct top_keys *keys)
{
	if (keys->is_typing)
		page_printf(page, STYLE_BOLD, "%s (empty for all): %s_",
			    keys->filter == FILTER_FRAMES ? "Stacks that match" : "Threads named",
			    keys->typed);
	else if (keys->message)
		page_printf(page, STYLE_YELLOW, "%s", keys->message);
	else if (keys->view->shows_stacks)
		page_printf(page, STYLE_DIM, "Up/Down scroll   Esc back   w write   q quit");
	else
		page_printf(page, STYLE_DIM,
			    "Enter stacks   s sort   / filter   t threads   p %s   w write   q quit",
			    keys->view->is_paused ? "resume" : "pause");
}
