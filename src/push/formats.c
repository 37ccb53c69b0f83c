// Halves a profile until each piece fits.
#include "push/formats.h"

#include "base/number.h"

// By default Pyroscope refuses more than 16,000 samples or 4 MiB, and its rate limit never lets more than
// 2 MiB through at once. It takes OTLP too, and OpenTelemetry's collector allows more.
enum { PART_SAMPLES_MAX = 16000, PART_BYTES_MAX = 1 << 20 };

const struct push_format *push_format_named(const char *name)
{
	static const struct push_format *const formats[] = {&pyroscope_format, &otlp_format};

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcasecmp(name, formats[i]->name) == 0)
			return formats[i];
	return NULL;
}

void push_format_encode(const struct push_format *format, struct push_part part, push_requests *requests)
{
	const struct service_sample *end = part.samples + part.sample_count;

	for (size_t fitting = PART_SAMPLES_MAX; part.samples < end;) {
		struct push_request request = {0};

		part.sample_count = MIN(fitting, (size_t)(end - part.samples));
		if (format->encode(&part, &request.body) > PART_BYTES_MAX && part.sample_count > 1) {
			vector_free(&request.body);
			fitting = howmany(part.sample_count, 2);
			continue;
		}
		for (size_t i = 0; i < part.sample_count; i++)
			request.weight_ns += part.samples[i].weight_ns;
		vector_push(requests, request);
		part.samples += part.sample_count;
		// Pyroscope takes two profiles with the same labels and millisecond for copies of one.
		part.start_unix_ns += NS_PER_MS;
	}
}
