// Times requests for the bpf back end: loads their programs, and turns their records into events.
#pragma once

#include "model/event.h"
#include "sources/bpf/loader.h"

// `programs` and `options` must outlive it. Its events go to `sink`, not in time order.
struct bpf_requests *bpf_requests_open(struct programs *programs, const struct record_options *options,
				       struct event_sink sink, struct error *err);
void bpf_requests_free(struct bpf_requests *requests);
DEFINE_AUTO(bpf_requests)

// Looks for the function in the binary of a recorded process's EVENT_MAP. Does nothing for NULL.
void bpf_requests_take_mapping(struct bpf_requests *requests, const struct event *event);

enum request_drain {
	DRAIN_ROUTINE,
	DRAIN_AT_CUT, // Also every request that has had a reply, however recent.
	DRAIN_AT_END, // And those that have had none.
};

// Emits the requests that have ended, as events of this moment. Does nothing for NULL.
void bpf_requests_drain(struct bpf_requests *requests, enum request_drain kind);
