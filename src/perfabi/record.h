// Splits a kernel record, from a live ring or a file, into its fields. Nothing is copied.
// A record must be whole (`header->size` bytes in one piece) and aligned to 8 bytes.
#pragma once

#include "base/architecture.h"
#include "base/cursor.h"
#include "perfabi/attr.h"

// Fields that the attr does not ask for are 0 or empty, but `pid`, `tid` and `cpu` are then -1.
struct perf_record {
	const struct perf_event_attr *attr;
	uint32_t type;
	uint16_t misc;
	enum architecture machine; // This one's, unless the reader of a file changes it.

	// From a sample, or from another record's sample_id.
	int32_t pid, tid, cpu;
	uint64_t time_ns, id;

	// Another record's own fields: what lies between its header and its sample_id.
	struct cursor body;

	// The rest is for samples.
	uint64_t ip, address;
	uint64_t period;       // The attr's, where that is fixed.
	struct cursor values;  // For perf_record_next_value().
	const uint64_t *chain; // With its context markers.
	uint32_t chain_count;
	struct cursor raw;      // A tracepoint's fields.
	struct cursor branches; // Each is a struct perf_branch_entry; the newest is first.
	uint64_t registers_abi;
	struct cursor registers; // The user's, one for each bit of `sample_regs_user`.
	struct cursor stack;     // Only the part that was filled.
	bool stack_is_full;
	struct cursor aux;
};

// The ID of the event that wrote a record, or 0 if it has none, to find the attr to decode it with.
// `any` is any attr of those that share the buffer: they must agree on where the ID lies, as they do
// when all have PERF_SAMPLE_IDENTIFIER.
uint64_t perf_record_id(const struct perf_event_attr *any, const struct perf_event_header *header);

// A record's time, or 0 if it has none, without decoding the rest.
uint64_t perf_record_time(const struct perf_event_attr *attr, const struct perf_event_header *header);

// False if the record is too short for what the attr promises.
bool perf_record_decode(const struct perf_event_attr *attr, const struct perf_event_header *header,
			struct perf_record *record);

// A counter's reading, from a sample with PERF_SAMPLE_READ. A group's sample has one for each member.
struct perf_value {
	uint64_t id, count;
};

// Takes the next one from `record->values`. False at the end.
bool perf_record_next_value(struct perf_record *record, struct perf_value *value);
