// A flame graph as one SVG file. It has no script, so it shows wherever an image does. Callers are above
// callees, as on the page: the other way up, one deep stack would push the wide boxes off the first screen.
#include "base/number.h"
#include "base/text.h"
#include "export/export.h"
#include "export/flame_graph.h"

// In pixels.
enum {
	WIDTH = 1200,
	MARGIN = 10,
	GRAPH_WIDTH = WIDTH - 2 * MARGIN,
	HEADER_HEIGHT = 70,
	LEVEL_HEIGHT = 18,
	MIX_HEIGHT = 3, // The strip along a box's lower edge.
	TEXT_INSET = 3,
	BOXES_PER_PIXEL = 2, // Narrower ones could be neither seen nor pointed at.
};

// Monospace letters are 0.6 of the font's size wide, and the font is 11 px.
#define LETTER_WIDTH 6.65

// Those of the page, in web/page.css, with that of the disk for all waits.
static const char *const colors[STATE_COUNT] = {
	[STATE_RUNNING] = "#f5a75b",
	[STATE_RUNNABLE] = "#f3e27f",
	[STATE_BLOCKED] = "#6bb8ee",
	[STATE_LOST] = "#e8695a",
};

// East Asian letters and emoji, which take two columns, begin here.
static size_t columns_of(uint32_t c)
{
	return c < 0x1100 ? 1 : 2;
}

static size_t text_columns(const char *text)
{
	size_t columns = 0;
	uint32_t c;

	for (size_t size; (size = utf8_decode(text, &c)); text += size)
		columns += columns_of(c);
	return columns;
}

// Writes untrusted text as XML, cut short with ".." if it has more than `room` columns.
static void write_text(FILE *out, const char *text, size_t room)
{
	AUTO_FREE char *safe = text_safe(text, NULL);
	bool is_cut = text_columns(safe) > room;
	size_t columns = is_cut ? strlen("..") : 0, size;
	uint32_t c;

	for (const char *at = safe; (size = utf8_decode(at, &c)) && (columns += columns_of(c)) <= room;
	     at += size) {
		if (c == '<' || c == '>' || c == '&')
			fputs(c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;", out);
		else if (c == 0xfffe || c == 0xffff) // XML has no way to write these.
			fprintf(out, "\\u%04x", c);
		else
			fwrite(at, 1, size, out);
	}
	fputs(is_cut ? ".." : "", out);
}

static struct short_text format_weight(const struct selection *selection, uint64_t weight)
{
	return selection->in_ns ? format_duration(weight) : format_count(weight);
}

static void write_rectangle(FILE *out, double x, unsigned y, double width, unsigned height, const char *color)
{
	fprintf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%u\" fill=\"%s\"/>", x, y, width,
		height, color);
}

static void write_legend(FILE *out, const struct selection *selection)
{
	double x = MARGIN;

	for (enum thread_state state = 0; state < STATE_COUNT; state++) {
		uint64_t weight = selection->total.state_weight[state];
		AUTO_FREE char *text =
			format_string("%s %s", state_name(state), format_weight(selection, weight).text);

		if (!weight)
			continue;
		write_rectangle(out, x, 48, 10, 10, colors[state]);
		fprintf(out, "<text x=\"%.0f\" y=\"57\">%s</text>\n", x + 14, text);
		x += 34 + LETTER_WIDTH * (double)strlen(text);
	}
}

static void write_header(FILE *out, const struct selection *selection, unsigned height)
{
	const struct profile *profile = selection->profile;
	const struct query *query = selection->query;
	size_t room = (size_t)(GRAPH_WIDTH / LETTER_WIDTH);
	AUTO_FREE char *summary =
		format_string("%s of %s in %s%s%s%s", format_weight(selection, selection->total.weight).text,
			      query->view == VIEW_WALL ? selection->event : view_name(query->view),
			      format_duration(selection->to_ns - selection->from_ns).text,
			      query_is_filtered(query) ? ", after filters" : "",
			      profile->info.finished ? "" : "; the recording is incomplete",
			      profile->info.lost_records ? "; records were lost" : "");

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
		"font-family=\"monospace\" font-size=\"11\">\n"
		"<style>g:hover rect:first-of-type { stroke: black }</style>\n",
		WIDTH, height, WIDTH, height);
	write_rectangle(out, 0, 0, WIDTH, height, "white");
	fprintf(out, "\n<text x=\"%d\" y=\"20\" font-weight=\"bold\">", MARGIN);
	write_text(out,
		   profile->info.command ? catalog_text(profile->catalog, profile->info.command) : "dwell",
		   room);
	fprintf(out, "</text>\n<text x=\"%d\" y=\"38\">", MARGIN);
	write_text(out, summary, room);
	fputs("</text>\n", out);
	if (selection->counter == WALL_TIME)
		write_legend(out, selection);
}

static void write_tooltip(FILE *out, const struct selection *selection, const char *label,
			  const struct thread_total *total)
{
	fputs("<title>", out);
	write_text(out, label, SIZE_MAX);
	fprintf(out, " (%s, %.2f%%)", format_weight(selection, total->weight).text,
		100 * (double)total->weight / (double)selection->total.weight);
	for (enum thread_state state = 0; selection->counter == WALL_TIME && state < STATE_COUNT; state++)
		if (total->state_weight[state])
			fprintf(out, "\n%s %s", state_name(state),
				format_duration(total->state_weight[state]).text);
	fputs("</title>", out);
}

static enum thread_state main_state(const struct thread_total *total)
{
	enum thread_state most = STATE_RUNNING;

	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		if (total->state_weight[state] > total->state_weight[most])
			most = state;
	return most;
}

// A box has the colour of most of its time, and the other states' shares along its lower edge.
static void write_box(FILE *out, const struct selection *selection, const struct flame_box *box, unsigned y)
{
	double pixels = GRAPH_WIDTH / (double)selection->total.weight; // For each unit of weight.
	double x = MARGIN + (double)box->offset * pixels, width = (double)box->total.weight * pixels;
	double painted = width > 2 ? width - 1 : width, strip_x = x; // The gap parts it from its neighbour.
	double room = (painted - 2 * TEXT_INSET) / LETTER_WIDTH;
	enum thread_state most = main_state(&box->total);
	AUTO_FREE char *label = format_string("%s%s", box->name, box->mark);

	fputs("<g>", out);
	write_tooltip(out, selection, label, &box->total);
	write_rectangle(out, x, y, painted, LEVEL_HEIGHT - 1, colors[most]);
	for (enum thread_state state = 0; state < STATE_COUNT; state++) {
		double part = painted * (double)box->total.state_weight[state] / (double)box->total.weight;

		if (state != most && part >= 1)
			write_rectangle(out, strip_x, y + LEVEL_HEIGHT - 1 - MIX_HEIGHT, part, MIX_HEIGHT,
					colors[state]);
		strip_x += part;
	}
	if (room >= (double)strlen("ab..")) {
		fprintf(out, "<text x=\"%.2f\" y=\"%u\">", x + TEXT_INSET, y + 12);
		write_text(out, label, (size_t)room);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

bool export_svg(FILE *out, const struct selection *selection, struct error *err)
{
	AUTO(flame_graph)
	struct flame_graph graph =
		flame_graph_of(selection, selection->total.weight / GRAPH_WIDTH / BOXES_PER_PIXEL);

	(void)err;
	write_header(out, selection, HEADER_HEIGHT + graph.levels * LEVEL_HEIGHT + MARGIN);
	vector_for_each (box, &graph.boxes)
		if (box->total.weight)
			write_box(out, selection, box, HEADER_HEIGHT + box->level * LEVEL_HEIGHT);
	fputs("</svg>\n", out);
	return true;
}
