// Any bytes are a collector's reply, whose reason for a refusal is no longer than they are.
#include <assert.h>

#include "push/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *refusal = otlp_format.read_refusal(bytes, size);

	assert(!refusal || strlen(refusal) < size);
	return 0;
}
