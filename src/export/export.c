// The table of formats.
#include "export/export.h"

#include <strings.h>

#include "base/number.h"

static const struct exporter exporters[] = {
	{"folded", {".folded", ".collapsed"}, false, false, export_folded},
	{"svg", {".svg"}, false, false, export_svg},
	{"html", {".html", ".htm"}, false, true, export_html},
	{"pprof", {".pb.gz", ".pprof", ".prof"}, true, false, export_pprof},
	{"firefox", {".firefox.json"}, false, true, export_firefox},
	{"speedscope", {".speedscope.json", ".speedscope"}, false, true, export_speedscope},
	{"perfetto", {".pftrace", ".perfetto-trace", ".perfetto"}, true, true, export_perfetto},
};

const struct exporter *exporter_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(exporters); i++)
		if (strcasecmp(exporters[i].name, name) == 0)
			return &exporters[i];
	return NULL;
}

static bool has_suffix(const char *path, const char *suffix)
{
	return suffix && strlen(path) >= strlen(suffix) &&
	       strcasecmp(path + strlen(path) - strlen(suffix), suffix) == 0;
}

const struct exporter *exporter_for_path(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(exporters); i++)
		for (size_t j = 0; j < COUNT_OF(exporters[i].suffixes); j++)
			if (has_suffix(path, exporters[i].suffixes[j]))
				return &exporters[i];
	return NULL;
}
