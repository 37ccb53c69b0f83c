// The numbers of the perf.data format, from the kernel's tools/perf/Documentation/perf.data-file-format.txt.
#pragma once

// Records that perf writes itself.
enum {
	RECORD_FIRST_OF_PERF = 64,
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_THREAD_MAP = 73,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_LAST_OF_PERF = 84,

	// Android's simpleperf keeps the upper half of these records' sizes in `misc`.
	RECORD_FIRST_OF_SIMPLEPERF = 32769,
	RECORD_LAST_OF_SIMPLEPERF = 32799,
};

// Sections that describe the recording: after the data in a file, and in records in a pipe.
enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST = 3,
	FEATURE_KERNEL_RELEASE = 4,
	FEATURE_MACHINE = 6,
	FEATURE_COMMAND = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_LAST_OF_PERF =
		34, // 32 to 34 give scheduler domains, the ELF machine and the cache line size.
	FEATURE_SIMPLEPERF_META = 129,
	FEATURE_BITS = 256,
};

enum {
	PIPE_HEADER_BYTES = 16,
};
