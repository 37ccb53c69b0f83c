// Reads sysfs's lists of CPUs, such as "0,2-3".
#include "sources/cpu_topology.h"

#include <dirent.h>
#include <linux/perf_event.h>

#include "base/file.h"
#include "base/number.h"

enum { CPU_NUMBER_MAX = 1 << 16, ATTRIBUTE_BYTES_MAX = 1 << 16 };

static bool read_list(const char *path, struct cpu_list *cpus, struct error *err)
{
	AUTO_FREE char *text = file_read_path(path, ATTRIBUTE_BYTES_MAX, NULL, err);

	if (!text)
		return false;
	cpus->numbers.count = 0;
	for (char *rest = text, *range; (range = strsep(&rest, ","));) {
		char *end;
		long first = strtol(range, &end, 10), last = *end == '-' ? strtol(end + 1, NULL, 10) : first;

		for (long cpu = MAX(first, 0); end != range && cpu <= MIN(last, CPU_NUMBER_MAX); cpu++)
			vector_push(&cpus->numbers, (int)cpu);
	}
	return cpus->numbers.count || fail(err, "%s lists no CPU", path);
}

bool cpu_list_read(const char *which, struct cpu_list *cpus, struct error *err)
{
	AUTO_FREE char *path = format_string("/sys/devices/system/cpu/%s", which);

	return read_list(path, cpus, err);
}

bool cpu_list_has(const struct cpu_list *cpus, int number)
{
	vector_for_each (cpu, &cpus->numbers) {
		if (*cpu == number)
			return true;
	}
	return false;
}

void cpu_list_free(struct cpu_list *cpus)
{
	vector_free(&cpus->numbers);
}

// Only cores' PMUs have a file `cpus`. Those of memory controllers and the like have `cpumask`.
uint32_t core_pmu_type(const char *pmu_folder, int cpu)
{
	DIR *pmus = opendir(pmu_folder);
	uint32_t type = PERF_TYPE_RAW;

	if (!pmus)
		return type;
	for (const struct dirent *pmu; (pmu = readdir(pmus));) {
		AUTO_FREE char *cpus_path = format_string("%s/%s/cpus", pmu_folder, pmu->d_name);
		AUTO_FREE char *type_path = format_string("%s/%s/type", pmu_folder, pmu->d_name);
		AUTO(cpu_list) struct cpu_list cpus = {0};
		AUTO_FREE char *text = read_list(cpus_path, &cpus, NULL) && cpu_list_has(&cpus, cpu)
					       ? file_read_path(type_path, ATTRIBUTE_BYTES_MAX, NULL, NULL)
					       : NULL;

		if (text)
			type = (uint32_t)strtoul(text, NULL, 10);
	}
	closedir(pmus);
	return type;
}
