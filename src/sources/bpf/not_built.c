// Stands in for the bpf back end in a build without it.
#include "sources/source.h"

struct source *bpf_source_open(const struct record_options *options, struct error *err)
{
	(void)options;
	error_set(err, "this dwell was built without BPF; use --backend perf, or rebuild with -Dbpf=enabled");
	return NULL;
}
