// A forest of waits with skew-binary jump pointers, which reach any ancestor in a logarithmic number of
// steps. A wait's parent is the wait that its waker was in halfway through it. Nodes are made on demand.
#include "analysis/waits/wait_chains.h"

#include "base/id_map.h"
#include "base/number.h"

struct chain_node {
	const struct interval *wait;
	uint32_t parent, jump; // Indexes of nodes. A root has its own for both.
	uint32_t depth;
	uint64_t latest_start_ns; // Of the waits from the parent up to `jump`.
};

struct wait_chains {
	const struct interval_index *interval_index;
	VECTOR(struct chain_node) nodes;
	struct id_map node_of_wait; // Holds indexes plus one.
	interval_list pending;
};

struct wait_chains *wait_chains_new(const struct interval_index *interval_index)
{
	struct wait_chains *chains = NEW(struct wait_chains);

	chains->interval_index = interval_index;
	return chains;
}

void wait_chains_free(struct wait_chains *chains)
{
	if (!chains)
		return;
	vector_free(&chains->nodes);
	id_map_free(&chains->node_of_wait);
	vector_free(&chains->pending);
	free(chains);
}

// A parent ends before its child does, so there are no cycles, even in a damaged file.
static const struct interval *parent_of(const struct wait_chains *chains, const struct interval *wait)
{
	uint64_t middle_ns = wait->start_ns + (wait->end_ns - wait->start_ns) / 2;
	const struct interval *parent =
		interval_index_exact_before(chains->interval_index, wait->waker_thread, middle_ns);

	if (!parent || !is_woken_by_other_thread(parent))
		return NULL;
	return parent->end_ns >= middle_ns && parent->end_ns < wait->end_ns ? parent : NULL;
}

// `parent_number` is the parent's index plus one, or 0 for a root. Returns the same of the new node.
static uint32_t add_node(struct wait_chains *chains, const struct interval *wait, uint32_t parent_number)
{
	uint32_t index = (uint32_t)chains->nodes.count;
	struct chain_node node = {.wait = wait, .parent = index, .jump = index};

	if (parent_number) {
		const struct chain_node *nodes = chains->nodes.items, *parent = &nodes[parent_number - 1],
					*above = &nodes[parent->jump];

		node.parent = node.jump = parent_number - 1;
		node.depth = parent->depth + 1;
		node.latest_start_ns = parent->wait->start_ns;
		// Two jumps of the same length in a row become one.
		if (parent->depth - above->depth == above->depth - nodes[above->jump].depth) {
			node.jump = above->jump;
			node.latest_start_ns = MAX(node.latest_start_ns,
						   MAX(parent->latest_start_ns, above->latest_start_ns));
		}
	}
	vector_push(&chains->nodes, node);
	id_map_set(&chains->node_of_wait, (uintptr_t)wait, index + 1);
	return index + 1;
}

static uint32_t node_of(struct wait_chains *chains, const struct interval *wait)
{
	uint32_t number = 0;

	for (; wait && !(number = (uint32_t)id_map_get(&chains->node_of_wait, (uintptr_t)wait));
	     wait = parent_of(chains, wait))
		vector_push(&chains->pending, wait);
	while (chains->pending.count)
		number = add_node(chains, chains->pending.items[--chains->pending.count], number);
	return number - 1;
}

const struct interval *wait_chains_skip(struct wait_chains *chains, const struct interval *wait,
					uint64_t from_ns, uint64_t to_ns)
{
	uint32_t first = node_of(chains, wait);
	const struct chain_node *nodes = chains->nodes.items, *node = &nodes[first];

	while (node->depth) {
		const struct chain_node *far = &nodes[node->jump], *near = &nodes[node->parent];

		if (node->latest_start_ns <= from_ns && far->wait->end_ns >= to_ns)
			node = far;
		else if (near->wait->start_ns <= from_ns && near->wait->end_ns >= to_ns)
			node = near;
		else
			break;
	}
	return node->wait;
}
