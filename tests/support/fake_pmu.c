// A folder that stands in for sysfs's list of PMUs.
#include "support/fake_pmu.h"

#include <ftw.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/number.h"

int fake_pmu_make(void **folder)
{
	*folder = copy_string("/tmp/dwell-pmus-XXXXXX");
	return mkdtemp(*folder) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *scope)
{
	(void)status, (void)kind, (void)scope;
	return remove(path);
}

int fake_pmu_remove(void **folder)
{
	AUTO_FREE char *path = TAKE(*folder);

	return nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void fake_pmu_write(const char *folder, const char *name, const char *text)
{
	AUTO_FREE char *path = format_string("%s/%s", folder, name);

	for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}

	AUTO_FILE FILE *file = fopen(path, "w");

	fputs(text, file);
}

void fake_pmu_add_pt(const char *folder)
{
	static const char *const files[][2] = {
		{"intel_pt/type", "11\n"},
		{"intel_pt/tsc_art_ratio", "200:2\n"},
		{"intel_pt/caps/mtc", "1\n"},
		{"intel_pt/caps/mtc_periods", "249\n"},
		{"intel_pt/format/pt", "config:0\n"},
		{"intel_pt/format/mtc", "config:9\n"},
		{"intel_pt/format/tsc", "config:10\n"},
		{"intel_pt/format/branch", "config:13\n"},
		{"intel_pt/format/mtc_period", "config:14-17\n"},
	};

	for (size_t i = 0; i < COUNT_OF(files); i++)
		fake_pmu_write(folder, files[i][0], files[i][1]);
}
