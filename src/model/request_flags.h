// What may be special about a request. The BPF programs share these, and recordings store them: only append.
#pragma once

enum request_flag {
	// Its reply had paused, and may go on. A later report with the same start and group replaces it.
	REQUEST_PROVISIONAL = 1,
	REQUEST_REVISED = 2,    // It is such a later report.
	REQUEST_UNFINISHED = 4, // The recording ended first, or a call's thread. It is in no percentile.
	// It was sent before the reply to the one before had arrived, as with pipelining or HTTP/2.
	REQUEST_PIPELINED = 8,
};
