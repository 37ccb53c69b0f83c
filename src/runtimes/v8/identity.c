// Remembers what was read at each address and when, and weighs that against a stack's time.
#include "runtimes/v8/identity.h"

#include <xxhash.h>

#include "base/number.h"

// Addresses without code, as WebAssembly's are, cost a long search.
static const uint64_t SEARCH_PAUSE_NS = NS_PER_S;

struct sighting {
	const struct v8_name *name;
	uint32_t optimization_id;
	uint64_t fingerprint;      // Of bytecode.
	v8_object shared, closure; // As last seen.
	uint64_t since_ns;         // From when it is known to have been there.
	uint64_t checked_ns;       // When it was last found there.
	bool is_confirmed;         // Two pointers in one frame have agreed on it.
	bool has_replaced_another;
};

void v8_identities_free(struct v8_identities *identities)
{
	v8_functions_free(&identities->functions);
	id_map_free(&identities->sightings);
	id_map_free(&identities->sites);
	arena_free(&identities->arena);
}

size_t v8_identities_bytes(const struct v8_identities *identities)
{
	return identities->functions.held_bytes + identities->sightings.count * sizeof(struct sighting) +
	       identities->sites.count * sizeof(struct v8_site);
}

static bool has_ended(const struct v8_identities *identities, struct v8_heap *heap)
{
	uint8_t byte;

	return !heap->memory.read(heap->memory.context, identities->live_address, &byte, 1);
}

static void *find_or_add(struct v8_identities *identities, struct id_map *map, uint64_t key, size_t size)
{
	void *found = id_map_find(map, key);

	if (!found)
		id_map_put(map, key, found = arena_allocate(&identities->arena, size));
	return found;
}

struct v8_site *v8_site_at(struct v8_identities *identities, struct v8_heap *heap, uint64_t address)
{
	struct v8_site *site = find_or_add(identities, &identities->sites, address, sizeof(*site));
	const struct v8_code *known = &site->code;
	struct v8_code code = {0};

	if (site->read_ns > heap->stack_ns ||
	    (site->read_ns && !known->holder && heap->stack_ns < site->read_ns + SEARCH_PAUSE_NS))
		return site;
	if (!v8_read_code(heap, known->holder, address, &code) && !v8_find_code(heap, address, &code) &&
	    has_ended(identities, heap))
		return site;
	if (code.holder != known->holder || code.kind != known->kind ||
	    code.optimization_id != known->optimization_id)
		*site = (struct v8_site){.was_replaced = site->read_ns};
	site->code = code;
	site->read_ns = monotonic_ns();
	return site;
}

// For a closure that leads to this function now: whether it did so before the stack was copied too.
static bool is_lasting_closure(struct v8_identities *identities, const struct v8_heap *heap,
			       struct sighting now)
{
	struct sighting *last = find_or_add(identities, &identities->sightings, now.name->id, sizeof(*last));

	if (last->closure != now.closure)
		*last = (struct sighting){.closure = now.closure, .since_ns = monotonic_ns()};
	return last->since_ns <= heap->stack_ns;
}

// Nothing needs to be read for a stack that was copied between two sightings, as most of a batch are.
static bool spans_stack(const struct sighting *known, const struct v8_heap *heap)
{
	return known->since_ns <= heap->stack_ns && heap->stack_ns < known->checked_ns;
}

// `now` is what is at the address, and has no name if nothing is.
static bool is_certain(struct v8_identities *identities, struct v8_heap *heap, struct sighting *known,
		       struct sighting now)
{
	if (!now.name)
		return known->name && known->closure == now.closure && has_ended(identities, heap);
	if (known->name != now.name || known->optimization_id != now.optimization_id)
		*known = (struct sighting){now.name, now.optimization_id, .since_ns = monotonic_ns(),
					   .has_replaced_another = known->name || now.has_replaced_another};
	known->checked_ns = monotonic_ns();
	known->shared = now.shared;
	known->closure = now.closure;
	known->is_confirmed |= now.is_confirmed;
	if (known->since_ns <= heap->stack_ns)
		return true;
	if (v8_shared_of_closure(heap, now.closure) == now.shared) {
		known->is_confirmed = true;
		if (is_lasting_closure(identities, heap, now))
			return true;
	}
	return known->is_confirmed && !known->has_replaced_another;
}

// Its length, the tables that it points to, and its first instructions.
static uint64_t fingerprint_of(struct v8_heap *heap, v8_object bytecode)
{
	enum { HEADER_BYTES = 54, COMPARED_BYTES = 128 };
	uint8_t bytes[COMPARED_BYTES];
	size_t size = MIN((size_t)v8_array_length(heap, bytecode) + HEADER_BYTES, sizeof(bytes));

	v8_read(heap, bytecode - 1, bytes, size);
	return XXH3_64bits(bytes, size);
}

// Bytecode does not point to its function. But it is old from birth and seldom moves, while closures are
// young.
const struct v8_name *v8_identify_unoptimized(struct v8_identities *identities, struct v8_heap *heap,
					      struct v8_frame_slots slots)
{
	if (!v8_is_object(slots.bytecode))
		return NULL;
	struct sighting *known =
		find_or_add(identities, &identities->sightings, slots.bytecode, sizeof(*known));

	if (spans_stack(known, heap))
		return known->name;
	struct sighting now = {.shared = v8_shared_of_closure(heap, slots.closure),
			       .closure = slots.closure,
			       .is_confirmed = true};
	uint64_t fingerprint = fingerprint_of(heap, slots.bytecode);

	if (v8_bytecode_of_shared(heap, now.shared) != slots.bytecode)
		now.shared = v8_shared_of_feedback(heap, slots.feedback);
	// A dead function stays readable until it is swept, and still points to where other bytecode may be
	// by now.
	if (v8_bytecode_of_shared(heap, now.shared) != slots.bytecode && known->fingerprint == fingerprint)
		now.shared = known->shared;
	if (v8_bytecode_of_shared(heap, now.shared) == slots.bytecode)
		now.name = v8_name_function(&identities->functions, heap, now.shared);
	bool is_named = is_certain(identities, heap, known, now);

	if (now.name)
		known->fingerprint = fingerprint;
	return is_named ? known->name : NULL;
}

static struct sighting sight_optimized(struct v8_identities *identities, struct v8_heap *heap,
				       const struct v8_site *site, v8_object closure)
{
	return (struct sighting){.name = v8_name_function(&identities->functions, heap, site->code.shared),
				 .optimization_id = site->code.optimization_id,
				 .shared = site->code.shared,
				 .closure = closure,
				 .has_replaced_another = site->was_replaced};
}

const struct v8_name *v8_identify_optimized(struct v8_identities *identities, struct v8_heap *heap,
					    struct v8_site *site, v8_object closure, uint64_t ip,
					    bool is_caller)
{
	const struct v8_code *code = &site->code;
	struct sighting *known =
		find_or_add(identities, &identities->sightings, code->holder, sizeof(*known));

	if (!(spans_stack(known, heap) ||
	      is_certain(identities, heap, known, sight_optimized(identities, heap, site, closure))) ||
	    known->optimization_id != code->optimization_id)
		return NULL;
	struct v8_inlined *inlined = &site->inlined[is_caller];

	if (!inlined->name)
		*inlined = v8_name_inlined(&identities->functions, heap, code, known->name, ip, is_caller);
	return inlined->is_undescribed && identities->has_named_callee ? NULL : inlined->name;
}
