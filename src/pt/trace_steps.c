// Splits a trace into packets with libipt, also across the ends of buffers, and queues them as steps.
#include "pt/trace_steps.h"

#if HAVE_PT

#include <intel-pt.h>

#include "base/number.h"

// The packet stream boundary: the pattern at which decoding can start.
static const uint8_t PSB[] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

// What a flow update (FUP) packet means depends on what came before it.
enum fup_meaning { FUP_INTERRUPT, FUP_POSITION, FUP_IGNORED };

struct packet_reader {
	const struct trace_timing *timing;
	struct trace_clock clock;
	struct pt_packet_decoder *decoder;
	uint64_t last_address;
	enum fup_meaning next_fup;
	bool synchronised, in_psb;
	size_t padding_bytes;
	// libipt's decoder always reads to the end of its buffer, so new bytes are placed at that end. These
	// are the ones there that are not decoded yet, such as the first half of a packet.
	size_t unread_bytes;
	uint8_t buffer[STEP_FEED_BYTES + sizeof(PSB)];
};

void step_queue_init(struct step_queue *queue, const struct trace_timing *timing)
{
	struct packet_reader *reader = NEW(struct packet_reader);
	struct pt_config config = {.size = sizeof(config),
				   .begin = reader->buffer,
				   .end = reader->buffer + sizeof(reader->buffer)};

	reader->timing = timing;
	reader->decoder = pt_pkt_alloc_decoder(&config);
	*queue = (struct step_queue){.reader = reader};
}

void step_queue_free(struct step_queue *queue)
{
	pt_pkt_free_decoder(queue->reader->decoder);
	free(queue->reader);
	vector_free(&queue->steps);
}

static inline void add_step(struct step_queue *queue, enum trace_step_kind kind, uint64_t value,
			    uint8_t count)
{
	vector_push(&queue->steps, (struct trace_step){.kind = kind, .value = value, .count = count});
}

static void lose_synchronisation(struct step_queue *queue, enum gap_cause cause)
{
	queue->reader->synchronised = false;
	add_step(queue, STEP_GAP, cause, 0);
}

// 0 where the packet has none.
static uint64_t expand_address(struct packet_reader *reader, struct pt_packet_ip packet)
{
	uint64_t kept = 0;

	switch (packet.ipc) {
	case pt_ipc_suppressed:
		return 0;
	case pt_ipc_update_16:
		kept = reader->last_address >> 16 << 16;
		break;
	case pt_ipc_update_32:
		kept = reader->last_address >> 32 << 32;
		break;
	case pt_ipc_update_48:
		kept = reader->last_address >> 48 << 48;
		break;
	case pt_ipc_sext_48:
		kept = packet.ip >> 47 ? UINT64_MAX << 48 : 0;
		break;
	case pt_ipc_full:
		break;
	}
	reader->last_address = kept | packet.ip;
	return reader->last_address;
}

static void take_fup(struct step_queue *queue, uint64_t address)
{
	struct packet_reader *reader = queue->reader;

	if (reader->in_psb || reader->next_fup == FUP_POSITION)
		add_step(queue, STEP_POSITION, address, 0);
	else if (reader->next_fup == FUP_INTERRUPT)
		add_step(queue, STEP_INTERRUPT, address, 0);
	reader->next_fup = FUP_INTERRUPT;
}

static void take_transaction(struct step_queue *queue, struct pt_packet_mode_tsx mode)
{
	struct packet_reader *reader = queue->reader;

	if (reader->in_psb || reader->next_fup == FUP_POSITION)
		return;
	// An abort undoes the transaction's calls and returns, and then goes on as an interrupt does.
	if (mode.abrt)
		add_step(queue, STEP_GAP, GAP_ABORTED_TRANSACTION, 0);
	else
		reader->next_fup = FUP_IGNORED;
}

static void take_timing(struct step_queue *queue, const struct pt_packet *packet)
{
	struct trace_clock *clock = &queue->reader->clock;
	const struct trace_timing *timing = queue->reader->timing;

	if (!timing->tsc.multiplier)
		return;
	if (packet->type == ppt_tma) {
		trace_clock_take_tma(clock, timing, packet->payload.tma.ctc, packet->payload.tma.fc);
		return;
	}
	if (packet->type == ppt_tsc)
		trace_clock_take_tsc(clock, timing, packet->payload.tsc.tsc);
	else if (!trace_clock_take_mtc(clock, timing, packet->payload.mtc.ctc))
		return;
	add_step(queue, STEP_TIME, trace_clock_ns(clock, timing), 0);
}

static void take_packet(struct step_queue *queue, const struct pt_packet *packet)
{
	struct packet_reader *reader = queue->reader;

	switch (packet->type) {
	case ppt_tnt_8:
	case ppt_tnt_64:
		add_step(queue, STEP_BRANCHES, packet->payload.tnt.payload, packet->payload.tnt.bit_size);
		break;
	case ppt_tip:
		add_step(queue, STEP_TARGET, expand_address(reader, packet->payload.ip), 0);
		break;
	case ppt_tip_pge:
		reader->next_fup = FUP_INTERRUPT;
		add_step(queue, STEP_ENABLE, expand_address(reader, packet->payload.ip), 0);
		break;
	case ppt_tip_pgd:
		add_step(queue, STEP_DISABLE, expand_address(reader, packet->payload.ip), 0);
		break;
	case ppt_fup:
		take_fup(queue, expand_address(reader, packet->payload.ip));
		break;
	case ppt_psb:
		reader->in_psb = true;
		reader->last_address = 0;
		reader->next_fup = FUP_INTERRUPT;
		break;
	case ppt_psbend:
		reader->in_psb = false;
		break;
	case ppt_ovf:
		reader->in_psb = false;
		reader->next_fup = FUP_POSITION;
		add_step(queue, STEP_GAP, GAP_OVERFLOW, 0);
		break;
	case ppt_mode:
		if (packet->payload.mode.leaf == pt_mol_tsx)
			take_transaction(queue, packet->payload.mode.bits.tsx);
		break;
	case ppt_exstop:
	case ppt_ptw:
		if (packet->type == ppt_ptw ? packet->payload.ptw.ip : packet->payload.exstop.ip)
			reader->next_fup = FUP_IGNORED;
		break;
	case ppt_tsc:
	case ppt_tma:
	case ppt_mtc:
		take_timing(queue, packet);
		break;
	default:
		break;
	}
}

// Skips to the next PSB packet. Without one, it keeps the bytes that could begin it.
static bool synchronise(struct packet_reader *reader)
{
	const uint8_t *end = reader->buffer + sizeof(reader->buffer);
	const uint8_t *found = memmem(end - reader->unread_bytes, reader->unread_bytes, PSB, sizeof(PSB));

	reader->unread_bytes = found ? (size_t)(end - found) : MIN(reader->unread_bytes, sizeof(PSB) - 1);
	reader->synchronised = found;
	reader->padding_bytes = 0;
	return found;
}

static void read_packets(struct step_queue *queue)
{
	struct packet_reader *reader = queue->reader;

	while (reader->unread_bytes && (reader->synchronised || synchronise(reader))) {
		struct pt_packet packet;
		int size;

		pt_pkt_sync_set(reader->decoder, sizeof(reader->buffer) - reader->unread_bytes);
		while ((size = pt_pkt_next(reader->decoder, &packet, sizeof(packet))) > 0) {
			reader->unread_bytes -= size;
			reader->padding_bytes = packet.type == ppt_pad ? reader->padding_bytes + 1 : 0;
			take_packet(queue, &packet);
		}
		if (size == -pte_eos && reader->unread_bytes < sizeof(PSB))
			return;
		reader->unread_bytes -= reader->unread_bytes > 0;
		lose_synchronisation(queue, GAP_BAD_PACKET);
	}
}

static void forget_taken_steps(struct step_queue *queue)
{
	size_t length = step_queue_length(queue);

	if (!queue->head || queue->head < length)
		return;
	memmove(queue->steps.items, queue->steps.items + queue->head, length * sizeof(struct trace_step));
	queue->steps.count = length;
	queue->head = 0;
}

void step_queue_feed(struct step_queue *queue, const uint8_t *bytes, size_t size)
{
	struct packet_reader *reader = queue->reader;
	uint8_t *end = reader->buffer + sizeof(reader->buffer);

	forget_taken_steps(queue);
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, STEP_FEED_BYTES);
		memmove(end - reader->unread_bytes - part, end - reader->unread_bytes, reader->unread_bytes);
		memcpy(end - part, bytes + done, part);
		reader->unread_bytes += part;
		read_packets(queue);
	}
}

void step_queue_add_gap(struct step_queue *queue, enum gap_cause cause)
{
	forget_taken_steps(queue);
	queue->reader->unread_bytes = 0;
	queue->reader->clock = (struct trace_clock){0};
	lose_synchronisation(queue, cause);
}

bool step_queue_has_timestamp(const struct step_queue *queue, const uint8_t *bytes, size_t size)
{
	// A timestamp comes right after each PSB packet, so look for a PSB with room for one behind it.
	return queue->reader->timing->tsc.multiplier &&
	       memmem(bytes, saturating_sub(size, 2 * sizeof(PSB)), PSB, sizeof(PSB));
}

size_t step_queue_padding(const struct step_queue *queue)
{
	return queue->reader->unread_bytes ? 0 : queue->reader->padding_bytes;
}

const struct trace_step *step_queue_refill(struct step_queue *queue, size_t ahead)
{
	while (step_queue_length(queue) <= ahead)
		if (ahead >= STEP_LOOKAHEAD_MAX || !queue->supply.refill ||
		    !queue->supply.refill(queue->supply.context))
			return NULL;
	return &queue->steps.items[queue->head + ahead];
}

#endif
