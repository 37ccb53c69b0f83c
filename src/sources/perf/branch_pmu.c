// Reads what sysfs says of the processor's branch hardware.
#include "sources/perf/branch_pmu.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/text.h"

#define NEEDS_HARDWARE "most virtual machines hide it; use --call-graph auto"

enum {
	ATTRIBUTE_BYTES_MAX = 4096,
	MTC_PERIOD_WANTED = 3, // A third of a microsecond or so: less than a switch between threads takes.
	MTC_PERIOD_COUNT = 16,
};

// NULL where there is none.
static char *read_text(const char *pmu_folder, const char *pmu, const char *name)
{
	AUTO_FREE char *path = format_string("%s/%s/%s", pmu_folder, pmu, name);

	return file_read_path(path, ATTRIBUTE_BYTES_MAX, NULL, NULL);
}

// 0 where there is none.
static uint64_t read_number(const char *pmu_folder, const char *pmu, const char *name, int base)
{
	AUTO_FREE char *text = read_text(pmu_folder, pmu, name);

	return text ? strtoull(text, NULL, base) : 0;
}

// Puts `value` in the bits that a file such as "config:14-17" gives. False if the PMU lacks that term.
static bool set_term(const char *pmu_folder, const char *file, uint64_t value, uint64_t *config)
{
	AUTO_FREE char *text = read_text(pmu_folder, "intel_pt", file);

	if (!text || !starts_with(text, "config:"))
		return false;

	unsigned long first_bit = strtoul(text + strlen("config:"), NULL, 10);

	if (first_bit >= 64)
		return false;
	*config |= value << first_bit;
	return true;
}

// These packets tell which of a CPU's threads a part of its trace belongs to.
static void ask_for_mtc(const char *pmu_folder, struct trace_pmu *pmu)
{
	uint64_t periods = read_number(pmu_folder, "intel_pt", "caps/mtc_periods", 16), config = pmu->config;
	AUTO_FREE char *ratio = read_text(pmu_folder, "intel_pt", "tsc_art_ratio");
	char *colon = ratio ? strchr(ratio, ':') : NULL;
	uint8_t period = MTC_PERIOD_WANTED;

	while (period < MTC_PERIOD_COUNT && !(periods >> period & 1))
		period++;
	if (!colon || period == MTC_PERIOD_COUNT || !read_number(pmu_folder, "intel_pt", "caps/mtc", 16) ||
	    !set_term(pmu_folder, "format/mtc", 1, &config) ||
	    !set_term(pmu_folder, "format/mtc_period", period, &config))
		return;
	pmu->config = config;
	pmu->mtc = (struct mtc_scale){strtoul(ratio, NULL, 10), strtoul(colon + 1, NULL, 10), period};
}

bool trace_pmu_read(const char *pmu_folder, struct trace_pmu *pmu, struct error *err)
{
	*pmu = (struct trace_pmu){.type = read_number(pmu_folder, "intel_pt", "type", 10)};
	if (!pmu->type)
		return fail(err,
			    "this machine has no Intel PT (there is no %s/intel_pt); it takes an Intel "
			    "processor, and " NEEDS_HARDWARE,
			    pmu_folder);
	if (!set_term(pmu_folder, "format/tsc", 1, &pmu->config))
		return fail(err,
			    "this machine's Intel PT gives no times (%s/intel_pt/format/tsc is missing); use "
			    "--call-graph auto",
			    pmu_folder);
	// Kernels without these two terms always trace branches. The synchronisation period stays at its
	// shortest, as a window is of no use up to its first such point.
	if (set_term(pmu_folder, "format/pt", 1, &pmu->config))
		set_term(pmu_folder, "format/branch", 1, &pmu->config);
	ask_for_mtc(pmu_folder, pmu);
	return true;
}

bool lbr_pmu_check(const char *pmu_folder, struct error *err)
{
	static const char *const PMUS[] = {"cpu", "cpu_core"};

	for (size_t i = 0; i < COUNT_OF(PMUS); i++) {
		AUTO_FREE char *intel_name = read_text(pmu_folder, PMUS[i], "caps/pmu_name");

		if (!read_number(pmu_folder, PMUS[i], "caps/branches", 10))
			continue;
		return intel_name ||
		       fail(err, "this processor's last branch records cannot follow calls and returns, "
				 "as only Intel's do; use --call-graph auto");
	}
	return fail(err,
		    "this machine has no last branch records (there is no %s/cpu/caps/branches); it takes an "
		    "Intel processor, and " NEEDS_HARDWARE,
		    pmu_folder);
}
