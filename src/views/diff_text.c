// Prints a comparison.
#include "views/diff_text.h"

#include "analysis/waits/wait_kinds.h"
#include "base/number.h"
#include "base/text.h"
#include "views/terminal.h"

enum {
	CHANGES_SHOWN = 20,
	KNOCK_ONS_SHOWN = 5,
	FRAMES_SHOWN = 10,
	NAME_BYTES_SHOWN = 100,
};

static struct short_text format_weight(bool in_ns, uint64_t weight)
{
	return in_ns && weight ? format_duration(weight) : format_count(weight);
}

static void print_delta(FILE *out, bool in_ns, uint64_t old, uint64_t new)
{
	const char *sign = new == old ? "" : new > old ? "+" : "-";
	AUTO_FREE char *text =
		format_string("%s%s", sign, format_weight(in_ns, MAX(old, new) - MIN(old, new)).text);

	fprintf(out, "%10s", text);
}

static void print_path(FILE *out, const struct diff_tree *tree, uint32_t node)
{
	if (!node)
		fputs("spread over the whole program", out);
	for (unsigned shown = 1; node; shown++) {
		const char *name = diff_node_name(tree, node);
		size_t size = strnlen(name, NAME_BYTES_SHOWN);

		// Do not cut inside a character.
		while (size && (name[size] & 0xc0) == 0x80)
			size--;
		AUTO_FREE char *start = format_string("%.*s%s", (int)size, name, name[size] ? "..." : "");
		text_write_safe(out, start, NULL);
		node = strcmp(name, "main") == 0 ? 0 : tree->nodes.items[node].caller;
		if (node)
			fputs(shown < FRAMES_SHOWN ? " < " : " < ...", out);
		if (shown == FRAMES_SHOWN)
			return;
	}
}

static void print_change(FILE *out, const struct diff *diff, const struct diff_leaf *amount)
{
	struct palette palette = terminal_palette(out);
	const struct selection *selection = diff->sides[SIDE_NEW];
	uint64_t old = amount->weight[SIDE_OLD], new = amount->weight[SIDE_NEW];
	AUTO_FREE char *what = amount->state == STATE_BLOCKED
				       ? format_string("blocked: %s", wait_kind_name(amount->wait_kind))
				       : text_safe(selection->counter == WALL_TIME ? state_name(amount->state)
										   : selection->event,
						   NULL);

	fprintf(out, "%s%s", palette.bold, new > old ? palette.red : palette.blue);
	print_delta(out, selection->in_ns, old, new);
	fprintf(out, "%s  %-16s %s%8s -> %-8s%s  ", palette.reset, what, palette.dim,
		format_weight(selection->in_ns, old).text, format_weight(selection->in_ns, new).text,
		palette.reset);
	print_path(out, &diff->tree, amount->node);
	fputs(diff_leaf_is_idle(amount) ? " (idle)\n" : "\n", out);
}

static void print_changes(FILE *out, const struct diff *diff, bool knock_on, size_t limit)
{
	size_t count = 0;

	vector_for_each (change, &diff->changes) {
		if (change->knock_on != knock_on)
			continue;
		if (knock_on && !count)
			fputs("\nWaits for other threads that changed with these:\n", out);
		if (count++ < limit)
			print_change(out, diff, &change->amount);
	}
	if (count > limit)
		fprintf(out, "%10s  and %zu more, which --json lists\n", "", count - limit);
}

static void print_total(FILE *out, const char *name, bool in_ns, uint64_t old, uint64_t new)
{
	AUTO_FREE char *safe = text_safe(name, NULL);

	if (!old && !new)
		return;
	fprintf(out, "%-12s %10s %10s ", safe, format_weight(in_ns, old).text,
		format_weight(in_ns, new).text);
	print_delta(out, in_ns, old, new);
	if (old)
		fprintf(out, " %+7.1f%%", 100 * ((double)new / (double)old - 1));
	fputc('\n', out);
}

void diff_print(FILE *out, const struct diff *diff)
{
	const struct selection *old = diff->sides[SIDE_OLD], *new = diff->sides[SIDE_NEW];
	struct palette palette = terminal_palette(out);

	if (!diff->changes.count)
		fputs("Nothing notable: no path changed by more than two runs of one program may differ.\n",
		      out);
	print_changes(out, diff, false, CHANGES_SHOWN);
	print_changes(out, diff, true, KNOCK_ONS_SHOWN);
	fprintf(out, "\n%s%-12s %10s %10s %10s%s\n", palette.bold, "", "old", "new", "change", palette.reset);
	print_total(out, "elapsed", true, diff_elapsed_ns(diff, SIDE_OLD), diff_elapsed_ns(diff, SIDE_NEW));
	if (new->counter != WALL_TIME) {
		print_total(out, new->event, new->in_ns, old->total.weight, new->total.weight);
		return;
	}
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		print_total(out, state_name(state), true, old->total.state_weight[state],
			    new->total.state_weight[state]);
	uint64_t queued_old = old->total.state_weight[STATE_RUNNABLE],
		 queued_new = new->total.state_weight[STATE_RUNNABLE];
	if (!new->query->states &&
	    MAX(queued_old, queued_new) - MIN(queued_old, queued_new) > diff_elapsed_ns(diff, SIDE_OLD) / 10)
		fputs("\nRunnable time depends on the machine's load; --state runnable compares its paths.\n",
		      out);
}
