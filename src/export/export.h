// The export formats. Each writes a selection to a stream, whose errors the caller checks.
#pragma once

#include <stdio.h>

#include "analysis/selection/selection.h"

typedef bool export_function(FILE *out, const struct selection *selection, struct error *err);

struct exporter {
	const char *name;
	const char *suffixes[4]; // Of the file names that imply it.
	bool is_binary;
	bool has_timeline; // Otherwise it needs only each stack's sum.
	export_function *write;
};

// Each is NULL where there is none.
const struct exporter *exporter_named(const char *name);
const struct exporter *exporter_for_path(const char *path);

#define EXPORT_FORMATS "folded, svg, html, pprof, firefox, speedscope or perfetto"

export_function export_folded, export_svg, export_html, export_pprof, export_firefox, export_speedscope,
	export_perfetto;
